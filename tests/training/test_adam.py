import pytest
import torch

from safeflie.training.adam import Adam


@pytest.mark.parametrize("longest", [None, 0.5])
def test_it_steps_as_torch_s_own_optimiser_does_and_takes_over_its_state(longest):
    torch.manual_seed(0)
    theirs = [torch.randn(3, 4, requires_grad=True), torch.randn((), requires_grad=True)]
    reference = torch.optim.Adam(theirs, 0.1)

    def loss(parameters):
        return (parameters[0].T.sin() * parameters[1]).square().sum()

    def step():
        reference.zero_grad()
        loss(theirs).backward()
        if longest:
            torch.nn.utils.clip_grad_norm_(theirs, longest)
        reference.step()

    step()
    ours = Adam([each.detach().clone().requires_grad_() for each in theirs], 0.1)
    state = reference.state_dict()["state"]
    ours.load_state({f"{index}.{name}": value for index in state for name, value in state[index].items()})
    for _ in range(20):
        step()
        ours.descend(loss(ours.parameters), longest)
    torch.testing.assert_close(ours.parameters, theirs, atol=1e-4, rtol=0)
