"""What became of one input."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.controls import Finding


@dataclass
class Outcome:
    """What became of one conversion.

    Attributes:
        seconds: The duration of the output.
        findings: What each channel of an extended recording held.
        is_noisy: Whether it is noisy enough for denoising to help, and was not denoised.
        loud_samples: How many samples had to be brought down to the full scale of the format.
        warnings: What the user should know about this output.
        error: Why nothing was written, if that is so.
        cutoff: Where the band of its narrowest channel ended, in Hz, unless all were full-band.
        was_current: Whether an earlier run had already written this output.
    """

    conversion: Conversion
    seconds: float = 0.0
    findings: Sequence[Finding] = ()
    loud_samples: int = 0
    warnings: list[str] = field(default_factory=list)
    error: InputError | None = None
    is_noisy: bool = False
    cutoff: int | None = None
    was_current: bool = False
