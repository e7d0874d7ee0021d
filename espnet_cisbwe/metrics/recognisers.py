"""Loading the speech recognisers with which error rates are measured."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.hub import hub_advice, hub_id
from espnet_cisbwe.io.model_files import best_checkpoint, load_strictly, read_tensors
from espnet_cisbwe.metrics.ctc import CtcRecogniser

# A recogniser takes a wave (samples,) and its sampling rate, and returns the words.
Recogniser = Callable[[np.ndarray, int], str]
DEFAULT_RECOGNISER = "openai/whisper-small"

_WHISPER_FS = 16000
_WHISPER_WINDOW_SECONDS = 30
# Whisper repeats itself on speech that it cannot follow, so it is stopped at a rate of tokens
# that nobody reaches. The spare tokens are for very short clips.
_MOST_TOKENS_PER_SECOND = 12
_SPARE_TOKENS = 16
# ESPnet's own defaults, for an experiment whose config does not give them.
_ESPNET_CTC_WEIGHT = 0.5
_ESPNET_FS = 16000
# A narrow beam keeps scoring quick.
_ESPNET_BEAM_SIZE = 5


def load_recogniser(name: str, language: str | None, device: str = "cpu") -> Recogniser:
    """Load a speech recogniser.

    Args:
        name: The Hugging Face id or the folder of a Whisper model, or of a CTC model such as
            wav2vec 2.0, or an ESPnet ASR experiment's folder.
        language: A code such as "en". With None, Whisper detects the language of each wave.
        device: A torch device.

    Example:
        >>> recognise = load_recogniser("openai/whisper-tiny", "en")
        >>> words = recognise(wave, 16000)
    """
    if (Path(name) / "config.yaml").exists():
        return _espnet(Path(name), device)
    repository = hub_id(name)
    if not repository and not Path(name).is_dir():
        raise InputError(f"the recogniser {name} does not exist{hub_advice(name)}")
    return _hugging_face(repository or name, language, device)


def _hugging_face(name: str, language: str | None, device: str) -> Recogniser:
    transformers = import_extra("transformers", "score")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        is_whisper = config.model_type == "whisper"
        if is_whisper:
            processor = transformers.WhisperProcessor.from_pretrained(name)
            model_class = transformers.WhisperForConditionalGeneration
        else:
            processor = transformers.Wav2Vec2Processor.from_pretrained(name)
            model_class = transformers.AutoModelForCTC
        model = model_class.from_pretrained(name, config=config, dtype="float32").to(device)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"could not load the recogniser {name} ({type(error).__name__})") from None
    if is_whisper:
        return _whisper(name, processor, model, language)
    return CtcRecogniser(processor, model)


def _whisper(name: str, processor: Any, model: Any, language: str | None) -> Recogniser:
    multilingual = getattr(model.generation_config, "is_multilingual", False)
    if multilingual and language and f"<|{language}|>" not in model.generation_config.lang_to_id:
        raise InputError(f"{name} knows no language {language!r}; pass a code such as en")
    options = {"language": language, "task": "transcribe"} if multilingual else {}

    def recognise(wave: np.ndarray, fs: int) -> str:
        seconds = len(wave) / fs
        window = min(seconds, _WHISPER_WINDOW_SECONDS)
        decoding: dict[str, Any] = {
            "max_new_tokens": _SPARE_TOKENS + int(_MOST_TOKENS_PER_SECOND * window)
        }
        if seconds <= _WHISPER_WINDOW_SECONDS:
            padding = "max_length"
            # Otherwise a stray timestamp makes Whisper decode again from there, with a new limit.
            decoding |= {"return_timestamps": False, "force_unique_generate_call": True}
        else:
            # Whisper needs its timestamps to move from one window to the next.
            padding = "longest"
            decoding |= {"return_timestamps": True}
        features = processor(
            resample(wave, fs, _WHISPER_FS),
            sampling_rate=_WHISPER_FS,
            return_tensors="pt",
            return_attention_mask=True,
            truncation=False,
            padding=padding,
        ).to(model.device)
        tokens = model.generate(**features, **options, **decoding)
        return processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()

    return recognise


def _espnet(folder: Path, device: str) -> Recogniser:
    import humanfriendly
    from espnet2.bin.asr_inference import Speech2Text

    config = read_config(folder / "config.yaml")
    weights = best_checkpoint(folder, config)
    if not weights.exists():
        raise InputError(f"{weights} does not exist")
    ctc_weight = config.get("model_conf", {}).get("ctc_weight", _ESPNET_CTC_WEIGHT)
    decoder = Speech2Text(
        folder / "config.yaml", device=device, beam_size=_ESPNET_BEAM_SIZE, ctc_weight=ctc_weight
    )
    # The weights are loaded here, because ESPnet would unpickle whatever the file holds.
    load_strictly(decoder.asr_model, read_tensors(weights), weights)
    # ESPnet's configs may give a rate as "16k".
    model_fs = humanfriendly.parse_size(str(config.get("frontend_conf", {}).get("fs", _ESPNET_FS)))

    def recognise(wave: np.ndarray, fs: int) -> str:
        hypotheses = decoder(resample(wave, fs, model_fs))
        text, *_ = hypotheses[0]
        return text or ""

    return recognise
