"""The mel that a vocoder's training config describes, checked before any time is spent."""

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.vocoder.hiftnet_files import find_vocoder
from espnet_cisbwe.vocoder.mel import Mel


def training_mel(config: Config) -> Mel:
    """Return the config's mel. With an `init_model` it is that model's, and may not be changed."""
    given = config.get("mel_conf") or {}
    if not isinstance(given, dict):
        raise InputError(f"mel_conf is {given!r}; write it as {{name: value, ...}}")
    name = config.get("init_model")
    if not name:
        return _checked(Mel.from_config(config))
    start = find_vocoder(name).config
    expected = Mel.from_config(start)
    mel = Mel.from_config({"mel_conf": start["mel_conf"] | given})
    if mel != expected:
        raise InputError(
            f"{name} expects {expected}, but mel_conf gives {mel}; leave out one of the two"
        )
    return mel


def _checked(mel: Mel) -> Mel:
    counts = (mel.fs, mel.n_fft, mel.hop, mel.n_mels)
    if not all(isinstance(count, int) and count > 0 for count in counts):
        raise InputError("mel_conf: fs, n_fft, hop and n_mels must be whole numbers above zero")
    if 2 * mel.hop > mel.n_fft:
        raise InputError(f"mel_conf: hop is {mel.hop}, which is over half of n_fft, {mel.n_fft}")
    if mel.fmax is None or not 0 <= mel.fmin < mel.fmax <= mel.fs / 2:
        raise InputError(f"mel_conf: fmin and fmax must rise from 0 to at most {mel.fs / 2:g} Hz")
    return mel
