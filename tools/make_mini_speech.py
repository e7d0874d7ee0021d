"""Synthesise the speech of egs2/mini/bwe1 with three public-domain Piper voices.

tools/run uv run --no-project --with piper-tts --with huggingface_hub --with soundfile \
    --with soxr tools/make_mini_speech.py
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

FOLDER = Path(__file__).parents[1] / "egs2/mini/bwe1/speech"
FS = 16000
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
SUBJECTS = [
    "Six thirsty sailors",
    "The judge's youngest niece",
    "A cheerful fishmonger",
    "Those quiet thieves",
    "Our usual chauffeur",
    "Each visiting zoologist",
    "Both French architects",
]
DEEDS = [
    "shipped fresh peaches south",
    "chose a beige silk jacket",
    "washed the greasy dishes",
    "fixed five brass hinges",
    "bought enough smooth leather",
    "measured the garage roof",
    "sang through a long voyage",
    "pushed huge boxes uphill",
    "enjoyed some cheese and oysters",
]
TIMES = ["last Thursday", "at sunrise", "by mistake", "in August", "without a sound"]


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    # The three counts share no factor, so these sentences all differ.
    sentences = [f"{SUBJECTS[i % 7]} {DEEDS[i % 9]} {TIMES[i % 5]}." for i in range(42)]
    lines = []
    for first, (name, file) in enumerate(VOICES.items()):
        model = hf_hub_download("rhasspy/piper-voices", file)
        config = hf_hub_download("rhasspy/piper-voices", f"{file}.json")
        voice = PiperVoice.load(model, config)
        for number in range(first, len(sentences), len(VOICES)):
            chunks = list(voice.synthesize(sentences[number]))
            wave = np.concatenate([chunk.audio_float_array for chunk in chunks])
            wave = soxr.resample(0.5 * wave, chunks[0].sample_rate, FS)
            soundfile.write(FOLDER / f"{name}_{number:02}.flac", wave, FS)
            lines.append(f"{name}_{number:02} {sentences[number]}\n")
    (FOLDER / "text").write_text("".join(sorted(lines)))


if __name__ == "__main__":
    main()
