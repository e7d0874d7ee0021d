"""The stages of the vocoder recipes."""

from espnet_cisbwe.recipe.audio import AudioStatistics
from espnet_cisbwe.recipe.packing import Pack
from espnet_cisbwe.recipe.recogniser_check import RecogniserCheck
from espnet_cisbwe.recipe.task import RecipeTask
from espnet_cisbwe.recipe.vocoder.data import VocoderDump, VocoderFilter
from espnet_cisbwe.recipe.vocoder.evaluation import VocoderInfer, VocoderScoring
from espnet_cisbwe.recipe.vocoder.training import VocoderTrain
from espnet_cisbwe.vocoder.hiftnet_files import find_vocoder

TASK = RecipeTask(
    name="vocoder",
    title="vocoder",
    stages=(
        VocoderDump,
        VocoderFilter,
        AudioStatistics,
        RecogniserCheck,
        VocoderTrain,
        VocoderInfer,
        VocoderScoring,
        Pack,
    ),
    add_options=lambda parser: None,
    trainer="espnet_cisbwe.bin.vocoder_train",
    espnet_task="espnet_cisbwe.tasks.vocoder:VocoderTask",
    training_only_lists=("critics",),
    training_only_weights=("adversary.critics",),
    archive_option="--model SILENT_SPEECH_MODEL --vocoder_file",
    find_model=find_vocoder,
    model_keys=("mel_conf",),
)
