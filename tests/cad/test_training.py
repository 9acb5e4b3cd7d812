import numpy as np
import pytest

from cad.candidates import Candidate, ViewCandidates
from cad.models import Models
from cad.preprocessing import Plane
from shared.imaging.marks import MarkKind
from shared.imaging.views import ViewLabel

torch = pytest.importorskip("torch")
pytest.importorskip("sklearn")
pytest.importorskip("timm")

from cad.training.discriminants import FeatureTable, evolved_perceptron, stepwise_discriminant  # noqa: E402
from cad.training.export import export  # noqa: E402
from cad.training.fitting import fit  # noqa: E402
from cad.training.mass_network import MassNetwork, convnext, resnet  # noqa: E402
from cad.training.mass_schemes import fit_default  # noqa: E402
from cad.training.networks import ClusterNetwork  # noqa: E402
from cad.training.sample import CandidateSample  # noqa: E402


def rows_of(values):
    return [dict(zip("abcde", row, strict=False)) for row in values]


def test_stepwise_selection_takes_what_tells_and_leaves_copies_and_noise():
    rng = np.random.default_rng(1)
    truth, values = np.arange(2000) < 400, rng.normal(size=(2000, 5))
    values[:, 0] = 100 + 10 * (values[:, 0] + 2 * truth)
    values[:, 1] -= truth
    values[:, 2] = values[:, 0]
    found = stepwise_discriminant(FeatureTable(rows_of(values), truth, list("abcde")))
    assert found.weights == pytest.approx({"a": 0.2 / 5**0.5, "b": -1 / 5**0.5}, rel=0.15)
    assert np.mean((found(rows_of(values)) > 0) == truth) > 0.85


def test_an_evolved_network_learns_what_no_line_separates():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 4))
    truth = values[:, 0] * values[:, 1] > 0
    network = evolved_perceptron(
        FeatureTable(rows_of(values), truth, list("abcd")), rng, generations=2, size=20
    )
    assert np.mean((network(rows_of(values)) > 0) == truth) > 0.9


class Doubling:
    def __init__(self, break_at=None):
        self.hard, self.break_at, self.taught = {}, break_at, 0

    def batch(self, progress, rng):
        if progress == self.break_at:
            raise KeyboardInterrupt
        self.taught += 1
        return [rng.normal(size=(4, 1)).astype(np.float32)]

    def loss(self, network, batch):
        return (torch.stack(network(batch[0])) - 2 * batch[0]).square().mean()


def test_a_broken_training_carries_on_to_the_same_weights(tmp_path):
    def train(task, name):
        torch.manual_seed(0)
        network = torch.nn.Linear(1, 1)
        return fit(
            network, task, tmp_path / name, steps=320, learning_rate=0.1, reviews=(), seed=0
        ).weight.item()

    with pytest.raises(KeyboardInterrupt):
        train(Doubling(break_at=0.875), "broken.pt")
    assert (
        train(resumed := Doubling(), "broken.pt")
        == train(Doubling(), "whole.pt")
        == pytest.approx(2, abs=0.1)
    )
    assert resumed.taught == 70


def test_an_exported_network_gives_the_same_maps_at_any_size(tmp_path):
    torch.manual_seed(0)
    network, image = ClusterNetwork().eval(), torch.randn(1, 1, 96, 48)
    export(network, 1, tmp_path / "net.onnx")
    for ours, theirs in zip(Models(tmp_path).network("net")(image[0].numpy()), network(image), strict=True):
        assert ours == pytest.approx(theirs[0].detach().numpy(), abs=1e-3)


@pytest.mark.parametrize("backbone", [resnet, convnext])
def test_a_mass_network_exports_with_a_cell_for_every_eight_pixels(backbone, tmp_path):
    export(MassNetwork(backbone(pretrained=False)), 3, tmp_path / "net.onnx")
    assert Models(tmp_path).network("net")(np.zeros((3, 96, 32)))[0].shape == (2, 12, 4)


def test_the_default_marks_normal_films_as_often_alone_as_in_pairs():
    rng = np.random.default_rng(0)
    plane = Plane(rng.random((100, 100), np.float32), np.ones((100, 100), bool), 1)

    def view(name, mass_mm):
        places, heats = np.vstack([mass_mm, rng.uniform(20, 80, (4, 2))]), rng.normal((0, -2, -2, -2, -2))
        found = [
            Candidate(place, rng.uniform(4, 8), place + np.array([[-4, -4], [4, 4]]), {"heat": heat})
            for place, heat in zip(places, heats, strict=True)
        ]
        return ViewCandidates(ViewLabel(side="L", view=name), np.array([100, 50]), found, plane)

    sample = CandidateSample([], MarkKind.MASS, None)
    sample.exams = [[view("CC", mass), view("MLO", mass)] for mass in rng.uniform(20, 80, (40, 2))]
    sample.lesions = {each.candidates[0]: None for exam in sample.exams for each in exam}
    scheme, pairs = fit_default(sample, ()), sample.normal_exams()
    for exams in (pairs, [[each] for exam in pairs for each in exam]):
        for exam in exams:
            scheme.score_exam(exam)
        chances = [
            scheme.decision.chance(c.score) for exam in exams for each in exam for c in each.candidates
        ]
        assert np.sum(np.array(chances) >= scheme.decision.threshold) / 80 == pytest.approx(0.37, abs=0.02)
