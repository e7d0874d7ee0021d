"""Stages 6 and 7 of the vocoder recipes."""

from collections.abc import Iterator, Sequence

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.provenance import VOCODED_SPEECH, output_mark
from espnet_cisbwe.metrics.signal import LSD_DEFINITION
from espnet_cisbwe.recipe.audio import DumpedAudio
from espnet_cisbwe.recipe.audio_scoring import REFERENCE, AudioScoring
from espnet_cisbwe.recipe.decoding import Infer
from espnet_cisbwe.recipe.vocoder.data import VocoderDump
from espnet_cisbwe.vocoder.perturbation import blur
from espnet_cisbwe.vocoder.recordings import Recording

# The blur of the test mels, in frames and in bands. It does not follow the config, so that the
# scores of any two vocoders can be compared.
_TEST_BLUR = 1.0


class VocoderInfer(Infer[DumpedAudio, DumpedAudio]):
    """Vocodes each test utterance's true and blurred mels, with the model and with Griffin-Lim."""

    title = "vocode"
    record_type = DumpedAudio
    systems = ("griffin_lim", "output", "griffin_lim_blurred", "output_blurred")

    def work(self, items: Sequence[DumpedAudio]) -> Iterator[DumpedAudio]:
        # These load torch, which only the jobs need.
        from espnet_cisbwe.vocoder.griffin_lim import GriffinLim
        from espnet_cisbwe.vocoder.hiftnet import HiFTNet

        dump = self.run.stage(VocoderDump)
        vocoders = {
            "griffin_lim": GriffinLim(dump.mel),
            "output": HiFTNet(dump.mel, str(self.checkpoint), self.run.device),
        }
        marks = {
            "griffin_lim": make_mark(VOCODED_SPEECH, {"vocoder": "griffin_lim"}),
            "output": output_mark(VOCODED_SPEECH, self.model, {}),
        }
        for record in items:
            mel = dump.mel(Recording(dump.path(record)).wave())
            blurred = blur(mel, _TEST_BLUR, _TEST_BLUR)
            for name, vocoder in vocoders.items():
                for system, frames in ((name, mel), (f"{name}_blurred", blurred)):
                    wave = fit_length(vocoder(frames), record.samples)
                    write_audio(self.path(record, system), wave, dump.fs, mark=marks[name])
            yield record


class VocoderScoring(AudioScoring[DumpedAudio]):
    """Scores each vocoded utterance against its recording."""

    # A vocoder makes up the phase, so the metrics that compare samples would say nothing.
    known_metrics = ("lsd", "pesq", "stoi", "nisqa", "visqol", "wer", "cer")
    comparisons = (("griffin_lim", "output"), ("griffin_lim_blurred", "output_blurred"))

    def waves(self, record: DumpedAudio) -> dict[str, np.ndarray]:
        infer = self.run.stage(VocoderInfer)
        waves = {system: open_audio(infer.path(record, system)).mono() for system in infer.systems}
        return waves | {REFERENCE: Recording(self.run.stage(VocoderDump).path(record)).wave()}

    def task_notes(self) -> list[str]:
        return [
            f"The vocoders read {self.run.stage(VocoderDump).mel}.",
            "Blurred mels are smoothed by a Gaussian of one frame and one band.",
            "Scores stop at each recording's own bandwidth.",
            LSD_DEFINITION,
        ]
