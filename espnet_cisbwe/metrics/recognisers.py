"""Speech recognisers, for error rates. Each is a function of (wave, fs)."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.hub import hub_advice, hub_id
from espnet_cisbwe.io.model_files import best_checkpoint, load_strictly, read_tensors

Recogniser = Callable[[np.ndarray, int], str]
DEFAULT_RECOGNISER = "openai/whisper-small"


def load_recogniser(name: str, language: str | None, device: str = "cpu") -> Recogniser:
    """A Whisper model by hub id or folder, or the folder of an ESPnet ASR experiment."""
    if (Path(name) / "config.yaml").exists():
        return _espnet(Path(name), device)
    repository = hub_id(name)
    if not repository and not Path(name).is_dir():
        raise InputError(f"the recogniser {name} does not exist{hub_advice(name)}")
    return _whisper(repository or name, language, device)


def _whisper(name: str, language: str | None, device: str) -> Recogniser:
    transformers = import_extra("transformers", "score")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.WhisperProcessor.from_pretrained(name)
        model = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype="float32")
    except (OSError, ValueError) as error:
        raise InputError(f"could not load the recogniser {name} ({type(error).__name__})") from None
    model.to(device)
    multilingual = getattr(model.generation_config, "is_multilingual", False)
    if multilingual and language and f"<|{language}|>" not in model.generation_config.lang_to_id:
        raise InputError(f"{name} knows no language {language!r}; pass a code such as en")
    options = {"language": language, "task": "transcribe"} if multilingual else {}

    def recognise(wave: np.ndarray, fs: int) -> str:
        seconds = len(wave) / fs
        # Whisper loops on speech that it cannot follow; nobody says 12 tokens a second.
        limit = {"max_new_tokens": 16 + int(12 * seconds), "return_timestamps": False}
        features = processor(
            resample(wave, fs, 16000),
            sampling_rate=16000,
            return_tensors="pt",
            return_attention_mask=True,
            truncation=False,
            padding="max_length" if seconds <= 30 else "longest",
        ).to(device)
        tokens = model.generate(
            **features, **options, **(limit if seconds <= 30 else {"return_timestamps": True})
        )
        return processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()

    return recognise


def _espnet(folder: Path, device: str) -> Recogniser:
    import humanfriendly
    from espnet2.bin.asr_inference import Speech2Text

    config = read_config(folder / "config.yaml")
    weights = best_checkpoint(folder, config)
    if not weights.exists():
        raise InputError(f"{weights} does not exist")
    ctc_weight = config.get("model_conf", {}).get("ctc_weight", 0.5)
    # The weights are loaded here, because ESPnet would unpickle whatever the file holds.
    decoder = Speech2Text(folder / "config.yaml", device=device, beam_size=5, ctc_weight=ctc_weight)
    load_strictly(decoder.asr_model, read_tensors(weights), weights)
    rate = humanfriendly.parse_size(str(config.get("frontend_conf", {}).get("fs", 16000)))
    return lambda wave, fs: decoder(resample(wave, fs, rate))[0][0] or ""
