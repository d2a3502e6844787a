/* The loop that numbers a query's neighbours in the order in which it meets them. */
#ifndef SWAR_NEIGHBOURS_H
#define SWAR_NEIGHBOURS_H

#include "packing.h"

typedef struct {
    int32_t *marks;   /* by user: epoch + slot, or at most epoch if this query has not met them */
    int32_t *users;   /* by slot */
    double *overlaps; /* by slot; 0 for one that is not yet given out */
    int32_t *repeats; /* working memory, with room for every user */
    int32_t epoch, slot_count;
} Meeting;

/* Gives each of the distinct `holders` a slot, if new, and adds `weight` to that slot's overlap. */
static void meet_users_baseline(
    Meeting *meeting, const int32_t *holders, int64_t count, double weight, int32_t *slots_out
) {
    Meeting at = *meeting;
    for (int64_t k = 0; k < count; k++) {
        const int32_t user = holders[k], known = at.marks[user] - at.epoch, is_new = known <= 0;
        const int32_t slot = known + ((at.slot_count - known) & -is_new); /* without a branch */
        at.users[at.slot_count] = user;
        at.slot_count += is_new;
        at.marks[user] = at.epoch + slot;
        slots_out[k] = slot;
    }
    for (int64_t k = 0; k < count; k++) at.overlaps[slots_out[k]] += weight;
    meeting->slot_count = at.slot_count;
}

#if SWAR_X86
/* Many processors take longer over the gather instruction than over eight loads. */
TARGET_AVX2 static inline __m256i gathered(const int32_t *table, const int32_t *at) {
    return _mm256_setr_epi32(
        table[at[0]], table[at[1]], table[at[2]], table[at[3]],
        table[at[4]], table[at[5]], table[at[6]], table[at[7]]);
}

/* Stores limit the loop above. This one parts the new users from the repeated, eight at a time,
   after which each takes one scattered store. */
TARGET_AVX2 static void meet_users_avx2(
    Meeting *meeting, const int32_t *holders, int64_t count, double weight, int32_t *slots_out
) {
    if (count < 8) {
        meet_users_baseline(meeting, holders, count, weight, slots_out);
        return;
    }
    Meeting at = *meeting;
    const __m256i epoch = _mm256_set1_epi32(at.epoch);
    int64_t repeat_count = 0;
    /* The short step comes first, so that no step reads past the list. */
    for (int64_t k = 0, step = (count - 1) % 8 + 1; k < count; k += step, step = 8) {
        const __m256i users = _mm256_loadu_si256((const __m256i *)(holders + k));
        const __m256i known = _mm256_sub_epi32(gathered(at.marks, holders + k), epoch);
        const __m256i is_known = _mm256_cmpgt_epi32(known, _mm256_setzero_si256());
        const unsigned present = (1u << step) - 1;
        const unsigned repeated = present & _mm256_movemask_ps(_mm256_castsi256_ps(is_known));
        const unsigned fresh = present ^ repeated;
        const __m256i given = _mm256_add_epi32(
            _mm256_set1_epi32(at.slot_count), widened(numbers_in_mask[fresh]));
        _mm256_storeu_si256((__m256i *)(slots_out + k), _mm256_blendv_epi8(given, known, is_known));
        at.slot_count += append_lanes(users, fresh, at.users + at.slot_count);
        repeat_count += append_lanes(known, repeated, at.repeats + repeat_count);
    }
    for (int32_t slot = meeting->slot_count; slot < at.slot_count; slot++) {
        at.marks[at.users[slot]] = at.epoch + slot;
        at.overlaps[slot] = weight;
    }
    for (int64_t k = 0; k < repeat_count; k++) at.overlaps[at.repeats[k]] += weight;
    meeting->slot_count = at.slot_count;
}
#endif

#define meet_users UP_TO_AVX2(meet_users)

#endif
