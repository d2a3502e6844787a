# Antecedents of two and more features, found for one query among its own features.
#
# Each antecedent is extended by the later features that its holders share with the query, so no
# set is visited unless a neighbour holds it.

cdef enum:
    MAX_ITEMSETS = 2_000_000
    MAX_ITEMSET_STEPS = 100_000_000  # a step is one neighbour holding one set

ctypedef struct SharedFeature:
    int32_t single  # the one-feature antecedent
    int32_t age  # in the neighbour's history, if order counts


@cython.final
@cython.internal
cdef class ItemsetFinder(MemoryOwner):
    cdef Neighbourhood near
    cdef int64_t* shared_ends  # by slot: where its shared features end in `shared`
    cdef SharedFeature* shared  # each slot's, ascending, after a single of -1
    cdef int64_t* tallies  # by one-feature antecedent; all 0 between extensions
    cdef int32_t* met  # the one-feature antecedents with a tally
    cdef int64_t shared_capacity, steps

    def __cinit__(self, Neighbourhood near):
        cdef int64_t features = near.formula.holders.count
        self.near = near
        self.shared_ends = <int64_t*>self.allocate(
            near.formula.user_count + FIRST_NEIGHBOUR, sizeof(int64_t)
        )
        self.tallies = <int64_t*>self.allocate(features, sizeof(int64_t))
        self.met = self.allocate_indices(features + 1)

    def __dealloc__(self):
        free(self.shared)

    cdef int find(self) except -1 nogil:
        """Add the sets that `min_support` other users hold to the neighbourhood's antecedents."""
        cdef int64_t parent = 0, singles = self.near.antecedent_count
        self.list_shared_features()
        self.steps = 0
        while (
            parent < self.near.antecedent_count
            and self.near.antecedents[parent].size < self.near.formula.max_antecedent
        ):
            self.extend(parent, self.tally(parent))
            if self.near.antecedent_count - singles > MAX_ITEMSETS:
                self.refuse(singles, MAX_ITEMSETS, b"antecedents")
            if self.steps > MAX_ITEMSET_STEPS:
                self.refuse(singles, MAX_ITEMSET_STEPS, b"pairs of an antecedent and its holder")
            parent += 1
        return 0

    cdef int refuse(self, int64_t features, int64_t limit, const char* what) except -1 with gil:
        raise ValueError(
            f"a history of {features:,} features passes the limit of {limit:,} {what.decode()} "
            f"for one query; lower max_antecedent (now {self.near.formula.max_antecedent}), "
            f"raise min_support (now {self.near.formula.min_support}) or set max_history"
        )

    cdef int list_shared_features(self) except -1 nogil:
        cdef const int32_t* links = self.near.links
        cdef const int32_t* ages = self.near.link_ages
        cdef int64_t* ends = self.shared_ends
        cdef int64_t link, slot, single, size, start = 0
        grow_buffer(
            <void**>&self.shared, &self.shared_capacity,
            self.near.link_count + self.near.slot_count, sizeof(SharedFeature),
        )
        memset(ends, 0, self.near.slot_count * sizeof(int64_t))
        for link in range(self.near.link_count):
            ends[links[link]] += 1
        for slot in range(self.near.slot_count):
            self.shared[start].single = -1
            size, ends[slot] = ends[slot], start + 1
            start += size + 1
        for single in range(self.near.antecedent_count):
            for link in range(
                self.near.antecedents[single].start, self.near.antecedents[single].end
            ):
                if links[link] != OWN_SLOT:
                    self.shared[ends[links[link]]].single = single
                    self.shared[ends[links[link]]].age = ages[link] if ages else 0
                    ends[links[link]] += 1
        return 0

    cdef int64_t tally(self, int64_t parent) noexcept nogil:
        """Count the parent's holders by later feature; return how many features were met."""
        cdef Antecedent base = self.near.antecedents[parent]
        cdef const SharedFeature* later
        cdef int64_t link, met_count = 0
        for link in range(base.start, base.end):
            later = self.shared + self.shared_ends[self.near.links[link]] - 1
            while later.single > base.last:
                self.met[met_count] = later.single
                met_count += self.tallies[later.single] == 0
                self.tallies[later.single] += 1
                later -= 1
        return met_count

    cdef int extend(self, int64_t parent, int64_t met_count) except -1 nogil:
        """Add the parent's frequent extensions. Their tallies become cursors into the links."""
        cdef Antecedent base = self.near.antecedents[parent]
        cdef Antecedent* child
        cdef int64_t k, holders
        cdef int32_t single
        for k in range(met_count):
            single = self.met[k]
            holders, self.tallies[single] = self.tallies[single], 0
            self.steps += holders
            if holders >= self.near.formula.min_support:
                child = self.near.add_antecedent(holders)
                child.parent, child.last, child.size = parent, single, base.size + 1
                child.feature = self.near.antecedents[single].feature
                child.recency = base.recency + self.near.antecedents[single].recency
                child.support = holders + self.near.has_owner
                self.tallies[single] = child.start
        self.link_children(&base)
        for k in range(met_count):
            self.tallies[self.met[k]] = 0
        return 0

    cdef void link_children(self, const Antecedent* base) noexcept nogil:
        """A set is as old as its latest member."""
        cdef int32_t* links = self.near.links
        cdef int32_t* ages = self.near.link_ages
        cdef const SharedFeature* later
        cdef int64_t link, cursor
        for link in range(base.start, base.end):
            later = self.shared + self.shared_ends[links[link]] - 1
            while later.single > base.last:
                cursor = self.tallies[later.single]
                if cursor:
                    links[cursor] = links[link]
                    if ages:
                        ages[cursor] = min(ages[link], later.age)
                    self.tallies[later.single] = cursor + 1
                later -= 1
