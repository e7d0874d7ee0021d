"""Stage 4: what the trainer must know about the data before it starts."""

from collections.abc import Mapping
from pathlib import Path

from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.stage import ResultT, Stage
from espnet_cisbwe.recipe.updating import updating


class Statistics(Stage[ResultT]):
    """Writes the utterances' lengths for ESPnet's samplers, and whatever else the task needs."""

    name = "statistics"
    number = 4
    title = "collect statistics"

    @property
    def folder(self) -> Path:
        return self.run.experiments / f"stats_{self.run.stage(Dump).folder.name}"

    @property
    def wanted(self) -> bool:
        return self.run.uses_training_sets

    def inputs(self) -> object:
        """Return the utterances that stage 3 kept. If they change, this stage must run again."""
        return self.run.stage(Filter).result

    def shape_file(self, set_name: str) -> Path:
        """Return the table of a set's lengths."""
        return self.folder / set_name / "shape"

    def write_shapes(self, set_name: str, lengths: Mapping[str, int]) -> None:
        """Write the length of each of a set's utterances, by its id."""
        path = self.shape_file(set_name)
        with updating(path.parent) as drafts:
            write_table(drafts / path.name, lengths)
