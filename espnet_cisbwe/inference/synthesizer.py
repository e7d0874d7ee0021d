"""The Python interface that makes speech and text from EMG and lip video."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from espnet_cisbwe.dsp.windows import overlapping
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.inference.pipeline import Pipeline
from espnet_cisbwe.inference.torch_engine import torch_device
from espnet_cisbwe.io.audio import Audio
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.ssi.augmentation import centre_crop
from espnet_cisbwe.ssi.emg import level, unit_problem
from espnet_cisbwe.ssi.network import Outputs, SilentSpeechNetwork
from espnet_cisbwe.ssi.phones import CTC_BLANK
from espnet_cisbwe.ssi.streams import Recording, Source
from espnet_cisbwe.ssi.words.decoder import Decoder
from espnet_cisbwe.ssi.words.language import Language
from espnet_cisbwe.ssi.words.tuning import with_saved_weights
from espnet_cisbwe.vocoder.base import Vocoder
from espnet_cisbwe.vocoder.choices import VOCODERS
from espnet_cisbwe.vocoder.hiftnet_files import choose_vocoder

# A long recording goes through the network in windows of 9.3 s, which is about as long as the
# sentences that it was trained on. Each window has 1.2 s of context on either side.
_WINDOW_FRAMES = 800
_CONTEXT_FRAMES = 100
# The top mel band fades out towards fmax, so vocoded speech ends at about this share of it.
_VOCODED_SHARE_OF_FMAX = 0.96
# SentencePiece begins the first unit of each word with this mark.
_WORD_START = "▁"
_NO_WORDS = "has no vocabulary; train one with transcripts, and without `label_conf: {units: ctc}`"


@dataclass
class Transduction:
    """What the network made of a recording, before any vocoder.

    Attributes:
        mel: The log-mel spectrogram, (frames, n_mels).
        phones: The likeliest unit of each frame, (frames,), as an index into the model's phones,
            letters or words. It is None if the model learnt no labels for its frames.
        text: The words. It is None if the model knows none.
        states: The class of each frame as the words were read, (frames,), as an index into the
            config's `phones`. It is None unless the words came from a search.
        scores: The log-probability of each of those classes, (frames, classes), if there are any.
    """

    mel: np.ndarray
    phones: np.ndarray | None = None
    text: str | None = None
    states: np.ndarray | None = None
    scores: np.ndarray | None = None


class Prediction(NamedTuple):
    """The network's output for a whole recording, before any search for words.

    Attributes:
        mel: The mel head's log-mels, (frames, n_mels).
        scores: The second head's log-probabilities, (frames, classes), if there is such a head.
        hints: What the encoders tell the guided mel step, (frames, size), if there is such a step.
    """

    mel: np.ndarray
    scores: np.ndarray | None
    hints: torch.Tensor | None


class _Vocoded(Audio):
    """A vocoder's output, presented like an audio file so that the extender can read it."""

    def __init__(self, vocoder: Vocoder, mel: np.ndarray, fs: int) -> None:
        self._vocoder = vocoder
        self._mel = mel
        self.name = "the vocoder's output"
        self.fs = fs
        self.channels = 1

    def _decode(self) -> Iterator[np.ndarray]:
        for block in self._vocoder.blocks(self._mel):
            yield block[:, None]


class SilentSpeechSynthesizer:
    """Makes speech from the EMG of a speaker's face, from video of their lips, or from both.

    Make one with `from_pretrained`, and then call it for each recording.

    Args:
        network: The trained network, in evaluation mode.
        vocoder: What turns the network's mel spectrograms into sound.
        units: The text units that the network predicts, or an empty list if it has none.
        extender: If given, the speech is passed through it to widen its bandwidth.
        decoder: What finds the words, if the model has a vocabulary.

    Attributes:
        fs: The sampling rate of the speech.

    Example:
        synthesizer = SilentSpeechSynthesizer.from_pretrained("exp/my_model")
        speech = synthesizer(emg="take.npy", video="take.mp4")
        soundfile.write("take.wav", speech, synthesizer.fs)
    """

    def __init__(
        self,
        network: SilentSpeechNetwork,
        vocoder: Vocoder,
        units: list[str],
        extender: BandwidthExtender | None = None,
        decoder: Decoder | None = None,
    ) -> None:
        self.network = network
        self.vocoder = vocoder
        self.units = units
        self.extender = extender
        self.decoder = decoder
        self.fs = extender.fs if extender else network.preparation.mel.fs

    @classmethod
    def from_pretrained(
        cls,
        model: str | Path | ModelFiles | None = None,
        device: str = "cpu",
        vocoder: str | None = None,
        vocoder_file: str | None = None,
        extend: bool = False,
        *,
        words: str | Path | None = None,
        phrases: str | Path | None = None,
        grammar: str | Path | None = None,
        language_model: str | None = None,
        lexicon: str | Path | None = None,
    ) -> "SilentSpeechSynthesizer":
        """Load a trained model and a vocoder.

        Args:
            model: An experiment folder, a checkpoint, a packed archive or a Hugging Face id.
                It must be given, because no silent speech model is bundled.
            device: The name of a torch device, such as `cpu` or `cuda`.
            vocoder: `hiftnet`, its faster form `hiftnet_bf16`, `hiftnet_small`, which comes with
                the package, or `griffin_lim`. By default it is the vocoder that was fine-tuned to
                the model, or `hiftnet` if there is none.
            vocoder_file: An experiment or an archive of the vocoder task, or HiFTNet's published
                files. By default, those are downloaded.
            extend: Pass the speech through the bundled extender, which takes it to 48 kHz.
            words: A file of the words that may be said. By default, any known word may be, or
                any sentence of the training corpus's grammar if it has one.
            phrases: A file with one whole phrase on each line, instead of `words`.
            grammar: A file of rules in the Java Speech Grammar Format, instead of `words`.
            language_model: What judges the order of the words: `bigram`, which is the default;
                `none`; or the Hugging Face id or the folder of a causal model such as `gpt2`.
            lexicon: A file of pronunciations to add to the model's.

        Example:
            synthesizer = SilentSpeechSynthesizer.from_pretrained("m.zip", vocoder="griffin_lim")
        """
        if model is None:
            raise InputError("name a model: none is bundled, as each fits one speaker's electrodes")
        files = model if isinstance(model, ModelFiles) else find_model(model)
        files.require_task("ssi")
        network = SilentSpeechNetwork(files.config).eval().to(torch_device(device))
        files.load_into(network, "network.")
        language = Language(words, phrases, grammar, language_model, lexicon)
        vocoder, vocoder_file = choose_vocoder(files, vocoder, vocoder_file)
        return cls(
            network,
            vocoder=VOCODERS.build(vocoder, None, network.preparation.mel, vocoder_file, device),
            units=files.config["units"],
            extender=BandwidthExtender.from_pretrained(device=device) if extend else None,
            decoder=_load_decoder(files, language, device),
        )

    @property
    def knows_words(self) -> bool:
        """Whether the model can `transcribe`."""
        return bool(self.units or (self.decoder and self.decoder.words))

    def __call__(
        self, emg: Source | None = None, video: Source | None = None, fps: float | None = None
    ) -> np.ndarray:
        """Make the speech of one recording. A model of two streams also runs on either alone.

        Args:
            emg: A file, or raw (samples, channels) at the rate that the model was trained on.
            video: A file, or uint8 frames (frames, height, width), with or without RGB last.
            fps: The frame rate of a video that is given as an array. By default, the model's.

        Returns:
            Speech at `fs`, (samples,), which lasts as long as the recording.

        Example:
            speech = synthesizer(emg=np.load("take.npy"))
        """
        mel = self.transduce(emg, video, fps).mel
        blocks = list(self.speak(mel))
        return np.concatenate(blocks)[:, 0]

    def transcribe(
        self, emg: Source | None = None, video: Source | None = None, fps: float | None = None
    ) -> str:
        """Read the words of one recording.

        Args:
            emg: As for a call.
            video: As for a call.
            fps: As for a call.

        Returns:
            The words in lower case, with spaces between them.

        Example:
            print(synthesizer.transcribe(video="take.mp4"))
        """
        text = self.transduce(emg, video, fps).text
        if text is None:
            raise InputError(f"this model {_NO_WORDS}")
        return text

    def transduce(
        self,
        emg: Source | None = None,
        video: Source | None = None,
        fps: float | None = None,
        warn: Callable[[str], object] = warnings.warn,
    ) -> Transduction:
        """Run the network on one recording, but not the vocoder.

        Args:
            emg: As for a call.
            video: As for a call.
            fps: As for a call.
            warn: Called with each warning, such as that the face was lost for a moment.

        Example:
            mel = synthesizer.transduce(emg="take.npy").mel
        """
        given = [name for name, source in (("emg", emg), ("video", video)) if source is not None]
        if not given or not set(given) <= set(self.network.encoders):
            raise InputError(
                f"this model reads {' and '.join(self.network.encoders)}, but was given "
                f"{' and '.join(given) or 'nothing'}"
            )
        recording = Recording(self.network.preparation, emg, video, fps)
        for note in recording.notes:
            warn(note)

        def prepare(frames: slice) -> dict[str, np.ndarray]:
            streams = recording.prepare(frames)
            if frames.start == 0 and "emg" in streams:
                emg_name = next(iter(recording.seconds))
                self._check_unit(streams["emg"], emg_name)
            return streams

        return self.transduce_prepared(prepare, recording.frames)

    def transduce_prepared(
        self, prepare: Callable[[slice], dict[str, np.ndarray]], frames: int
    ) -> Transduction:
        """Run the network on a recording that is already prepared, such as a take of a dump.

        Args:
            prepare: Given a slice of mel frames, it returns that stretch of each stream:
                `emg` as (8 * frames, channels), and `video` as (video frames, size, size).
            frames: The length of the recording, in mel frames.

        Example:
            recording = Recording(synthesizer.network.preparation, "take.npy", None)
            mel = synthesizer.transduce_prepared(recording.prepare, recording.frames).mel
        """
        mel, scores, hints = self.predict(prepare, frames)
        if scores is None:
            return Transduction(mel)
        if self.units:
            return Transduction(mel, text=self._spell(scores.argmax(1)))
        if self.decoder is None:
            phones = scores.argmax(1)
            return Transduction(self._guided(mel, phones, hints), phones, scores=scores)
        reading = self.decoder(scores)
        mel = self._guided(mel, reading.states, hints)
        phones = self.decoder.states.likeliest_units(scores)
        text = reading.text if self.knows_words else None
        return Transduction(mel, phones, text, reading.states, scores)

    @torch.inference_mode()
    def predict(self, prepare: Callable[[slice], dict[str, np.ndarray]], frames: int) -> Prediction:
        """Do what `transduce_prepared` does, but search for no words."""
        # A take that fits in one window with its context is not cut at all.
        fits = frames <= _WINDOW_FRAMES + 2 * _CONTEXT_FRAMES
        window = frames if fits else _WINDOW_FRAMES

        mels = []
        scores = []
        hints = []
        for seen, kept in overlapping(frames, window, _CONTEXT_FRAMES):
            outputs = self._run_network(prepare(seen), seen.stop - seen.start)
            mels.append(outputs.mel[0, kept])
            head = outputs.units if self.units else outputs.phones
            if head is not None:
                scores.append(head[0, kept])
            if self.network.guided_mel is not None:
                hints.append(self.network.guided_mel.hint(outputs.encoded[0, kept]))
        return Prediction(
            mel=self._unnormalised(torch.cat(mels)),
            scores=torch.cat(scores).cpu().numpy() if scores else None,
            hints=torch.cat(hints) if hints else None,
        )

    def speak(self, mel: np.ndarray) -> Iterator[np.ndarray]:
        """Turn a mel spectrogram into speech, block by block, so that memory stays bounded.

        Args:
            mel: Log-mels (frames, n_mels), as `transduce` returns them.

        Returns:
            Blocks of speech at `fs`, each (samples, 1).

        Example:
            with soundfile.SoundFile("take.wav", "w", synthesizer.fs, channels=1) as file:
                for block in synthesizer.speak(mel):
                    file.write(block)
        """
        settings = self.network.preparation.mel
        speech = _Vocoded(self.vocoder, mel, settings.fs)
        if self.extender is None:
            return speech.blocks()
        controls = self.extender.controls(speech, _VOCODED_SHARE_OF_FMAX * settings.fmax)
        return Pipeline(self.extender.engine, speech.fs, self.fs, controls).run(speech.blocks())

    @torch.inference_mode()
    def _guided(
        self, mel: np.ndarray, states: np.ndarray, hints: torch.Tensor | None
    ) -> np.ndarray:
        """Return the guided step's log-mels of `states` (frames,), or `mel` if there is none."""
        if self.network.guided_mel is None or hints is None:
            return mel
        labels = torch.tensor(states, dtype=torch.long, device=hints.device)
        return self._unnormalised(self.network.guided_mel(labels, hints))

    def _unnormalised(self, mel: torch.Tensor) -> np.ndarray:
        return (mel * self.network.mel_scale + self.network.mel_mean).cpu().numpy()

    def _check_unit(self, prepared_emg: np.ndarray, name: str) -> None:
        """Refuse EMG whose level is far from that of the training data, as volts for microvolts."""
        problem = unit_problem(level(prepared_emg), float(self.network.emg_scale.median()))
        if problem:
            raise InputError(f"{name} {problem}")

    def _run_network(self, prepared: dict[str, np.ndarray], frames: int) -> Outputs:
        """Run the network on one window, as a batch of one."""
        device = self.network.mel_mean.device
        streams = {}
        for name, stream in prepared.items():
            if name not in self.network.encoders:
                continue
            if name == "video":
                stream = centre_crop(stream)
            batch = torch.tensor(stream, device=device)[None]
            streams[name] = (batch, torch.tensor([len(stream)], device=device))
        return self.network(streams, torch.tensor([frames], device=device))

    def _spell(self, likeliest: np.ndarray) -> str:
        """Read each frame's likeliest unit as CTC defines it: merge repeats, and drop blanks."""
        merged = [unit for unit, _ in itertools.groupby(likeliest)]
        text = "".join(self.units[unit] for unit in merged if unit != CTC_BLANK)
        return text.replace(_WORD_START, " ").strip()


def _load_decoder(model: ModelFiles, language: Language, device: str) -> Decoder | None:
    if model.config.get("words"):
        return Decoder.of_model(with_saved_weights(model), language, device)
    if language.given:
        raise InputError(f"cannot use the {language.given[0]} option: {model.weights} {_NO_WORDS}")
    return None
