"""Ratios with 95% intervals, from rounds in which two things were measured side by side."""
import math
import statistics
from dataclasses import dataclass

# Student's t at 97.5%, for 1 to 10 degrees of freedom.
T_QUANTILES = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)


@dataclass(frozen=True)
class Ratio:
    value: float
    error: float  # Half the interval's width on a logarithmic scale, so about its share of the value.

    @property
    def bounds(self) -> tuple[float, float]:
        return self.value * math.exp(-self.error), self.value * math.exp(self.error)


def paired_ratio(above: list[float], below: list[float]) -> Ratio:
    """The geometric mean of each round's ratio, without the highest and lowest fifth.

    A busy neighbour spoils single rounds badly, hence the trimming. The interval is Tukey and McLaughlin's.
    """
    logs = sorted(math.log(a / b) for a, b in zip(above, below))
    if any(map(math.isnan, logs)):
        return Ratio(math.nan, math.nan)
    count, cut = len(logs), len(logs) // 5
    kept = logs[cut:count - cut]
    value, freedom = math.exp(statistics.fmean(kept)), len(kept) - 1
    if not freedom:
        return Ratio(value, math.inf)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    quantile = T_QUANTILES[freedom - 1] if freedom <= len(T_QUANTILES) else 1.96 + 2.7 / freedom
    return Ratio(value, quantile * statistics.stdev(winsorized) * math.sqrt(count) / len(kept))


def geometric_mean(ratios: list[Ratio]) -> Ratio:
    """Of ratios that were measured independently."""
    return Ratio(math.prod(ratio.value for ratio in ratios) ** (1 / len(ratios)),
                 math.hypot(*(ratio.error for ratio in ratios)) / len(ratios))
