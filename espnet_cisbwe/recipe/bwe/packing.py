"""Stage 8 of bandwidth extension."""

import sys
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.engine import wideband_graph
from espnet_cisbwe.io.files import file_digest
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.model_files import GRAPH_FILE, ModelFiles
from espnet_cisbwe.io.provenance import ADDS_A_BAND
from espnet_cisbwe.recipe.packing import Pack


class BWEPack(Pack):
    """Packs a model with its ONNX graph, so that the archive runs without torch."""

    def add_files(self, model: ModelFiles) -> list[str]:
        if not self.run.options.pack_graph:
            return []
        # This loads torch, which the other stages do without.
        from torch.onnx import OnnxExporterError

        try:
            return _write_graphs(model)
        except (InputError, OnnxExporterError) as error:
            # A generator of the user's own may do something that ONNX cannot hold.
            cause = str(error).strip().splitlines()[0]
            print(
                f"warning: the archive will need torch, as it has no graph: {cause}",
                file=sys.stderr,
            )
            return []


def _write_graphs(model: ModelFiles) -> list[str]:
    """Export into the current folder, at the model's rate and at any lower one that it runs at."""
    from espnet_cisbwe.inference.export import export_onnx
    from espnet_cisbwe.inference.torch_engine import load_generator

    # With this digest, a folder's graph is known to be stale if its weights are replaced.
    mark = make_mark(ADDS_A_BAND, {"weights_sha1": file_digest(Path("model.pth"))})
    graph = Path(GRAPH_FILE)
    generator, facts = load_generator(model)
    export_onnx(generator, facts, graph, mark=mark)
    twin, twin_facts = load_generator(model, wideband=True)
    if twin_facts.fs >= facts.fs:
        return [graph.name]
    export_onnx(twin, twin_facts, wideband_graph(graph), mark=mark)
    return [graph.name, wideband_graph(graph).name]
