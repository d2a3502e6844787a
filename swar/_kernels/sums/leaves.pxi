# A leaf's level and slope under the quadratic expansion: evidence, draws and density.
#
# `sign` is that of a monotone variable, or 0. It restricts a slope on that variable, or the
# difference between two constant leaves that a split on it makes.


cdef inline LeafSums sums_plus(LeafSums first, LeafSums second) noexcept nogil:
    return LeafSums(
        first.h + second.h, first.r + second.r, first.hz + second.hz, first.rz + second.rz,
        first.hzz + second.hzz,
    )


cdef inline double log_evidence(LeafPosterior fit, LeafPrecisions prior, int sign) noexcept nogil:
    cdef double shrinkage = prior.level / fit.level_precision * prior.slope / fit.slope_precision
    return (fit.quadratic + log(shrinkage)) / 2 + log_slope_chance(fit, prior, sign)


cdef inline double log_slope_chance(
    LeafPosterior fit, LeafPrecisions prior, int sign
) noexcept nogil:
    if sign == 0 or not prior.has_slope:
        return 0
    return log_normal_cdf(sign * fit.slope * sqrt(fit.slope_precision))


cdef inline double gap_in_errors(LeafPosterior left, LeafPosterior right) noexcept nogil:
    return (right.level - left.level) / sqrt(1 / left.level_precision + 1 / right.level_precision)


cdef void draw_leaf(
    RandomStream random, LeafPosterior fit, LeafPrecisions prior, int sign, SumNode* out
) noexcept nogil:
    cdef double error = 1 / sqrt(fit.slope_precision)
    out.has_slope, out.slope = prior.has_slope != 0, 0
    if out.has_slope and sign:
        out.slope = sign * max(
            sign * fit.slope + error * draw_normal_above(random, -sign * fit.slope / error), 0
        )
    elif out.has_slope:
        out.slope = fit.slope + error * draw_normal(random)
    out.level = fit.level - fit.center * out.slope + draw_normal(random) / sqrt(fit.level_precision)


cdef void draw_ordered_leaves(
    RandomStream random, LeafPosterior left, LeafPosterior right, int sign, SumNode* out
) noexcept nogil:
    """Their difference and their mean by precision are independent."""
    cdef double precision = left.level_precision + right.level_precision
    cdef double share = right.level_precision / precision, gap = sign * gap_in_errors(left, right)
    cdef double difference = sign * max(gap + draw_normal_above(random, -gap), 0) * sqrt(
        1 / left.level_precision + 1 / right.level_precision
    )
    cdef double mean = left.level + share * (right.level - left.level)
    out[0].level = mean + draw_normal(random) / sqrt(precision) - share * difference
    out[1].level = out[0].level + difference


cdef inline double expanded_likelihood(
    LeafPosterior fit, LeafPrecisions prior, double level, double slope
) noexcept nogil:
    """Σ r f − h f²/2, as the posterior's exponent less the prior's."""
    return (
        fit.quadratic
        - fit.level_precision * (level + fit.center * slope - fit.level) ** 2
        - fit.slope_precision * (slope - fit.slope) ** 2
        + prior.level * level * level
        + prior.slope * slope * slope
    ) / 2
