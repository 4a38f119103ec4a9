"""The parts that a general library could do instead, beside the quickest that install from PyPI, in processor time.

python benchmarks/libraries.py [reading | network | physics ...]
"""

import os
import tempfile
import time
import timeit
from importlib.util import find_spec
from pathlib import Path

import _tools
import numpy as np
from _tools import header, row

import safeflie

os.environ |= {"JAX_PLATFORMS": "cpu", "SCIPY_ARRAY_API": "1"}  # for crazyflow, before SciPy loads


def compare(task, unit, ours, peers, calls=1):
    def timed(action):
        batches = timeit.repeat(action, timer=time.process_time, repeat=5, number=calls)
        return min(batches) / calls * {"ms": 1e3, "µs": 1e6}[unit]

    own, theirs = timed(ours), {name: timed(action) for name, action in peers.items()}
    others = ", ".join(f"{name} {took:,.{max(0, 2 - int(np.log10(took)))}f}" for name, took in theirs.items())
    row(f"{task}, {unit}", own, others, f"{min(theirs.values()) / own:.1f}")


def flown(duration):
    if not (log := Path(f"{duration}.mcap")).exists():
        safeflie.fly(safeflie.load_config(settings=[f"task.duration={duration}"]), log)
    return log


def reading():
    from mcap.reader import make_reader
    from mcap_ros2.decoder import DecoderFactory

    def decode(log):
        with log.open("rb") as file:
            return list(
                make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages(["/tick"])
            )

    for log in map(flown, (30, 300)):
        compare(
            f"Read a log of {log.stem} s",
            "ms",
            lambda log=log: safeflie.read_log(log),
            {"mcap": lambda log=log: decode(log)},
        )


def network():
    import onnx
    import onnxruntime
    import torch
    from onnx import helper, numpy_helper

    from safeflie.controllers.network import Network, run

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def in_onnx(layers):
        nodes, weights = [], []
        for index, (matrix, biases) in enumerate(layers):
            weights += [
                numpy_helper.from_array(matrix, f"w{index}"),
                numpy_helper.from_array(biases, f"b{index}"),
            ]
            nodes.append(
                helper.make_node("Gemm", [f"x{index}", f"w{index}", f"b{index}"], [f"y{index}"], transB=1)
            )
            nodes.append(helper.make_node("Tanh", [f"y{index}"], [f"x{index + 1}"]))
        ends = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, size])]
            for name, size in (("x0", 33), ("y2", 3))
        )
        graph = helper.make_graph(nodes[:-1], "policy", *ends, weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        return onnxruntime.InferenceSession(model.SerializeToString(), options)

    def case(width):
        linear, tanh = torch.nn.Linear, torch.nn.Tanh
        module = torch.nn.Sequential(
            linear(33, width), tanh(), linear(width, width), tanh(), linear(width, 3)
        )
        layers = [(each.weight.detach().numpy(), each.bias.detach().numpy()) for each in module[::2]]
        program, buffers, seen = (
            Network.of(layers).program,
            np.ones((2, width), np.float32),
            np.ones((1, 33), np.float32),
        )
        session, tensor, (values, spare) = in_onnx(layers), torch.from_numpy(seen), buffers
        peers = {"onnxruntime": lambda: session.run(None, {"x0": seen}), "torch": lambda: module(tensor)}
        compare(
            f"Evaluate a policy {width} wide", "µs", lambda: run(program, None, values, spare), peers, 2000
        )

    case(64)
    case(640)


def physics():
    """20 ms of first-principles dynamics under an attitude controller. Ours also delays poses and commands."""
    if not find_spec("crazyflow"):
        return
    from crazyflow.control import Control
    from crazyflow.sim import Sim

    from safeflie.core.drone.airframes import AIRFRAMES
    from safeflie.sim.batch import BatchSim
    from safeflie.sim.drone import SUBSTEP, make_drones

    def case(count):
        config = safeflie.Config()
        sim = BatchSim(make_drones(AIRFRAMES[config.airframe], config.sim, count), np.random.default_rng(0))
        commands = np.tile([0, 0, 0, 0.7], (count, 1))
        rate = round(1 / SUBSTEP)
        peer = Sim(count, control=Control.attitude, dynamics="first_principles", freq=rate)
        attitudes = np.tile(np.float32([0, 0, 0, 0.45]), (count, 1, 1))

        def ours():
            sim.step(commands, 0.02)
            return sim.sense()

        def theirs():
            peer.attitude_control(attitudes)
            peer.step(rate // 50)
            return np.asarray(peer.data.states.pos)

        compare(f"Fly {count} drones for one tick", "µs", ours, {"crazyflow": theirs}, 300)

    case(32)
    case(320)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        header("Task", "safeflie", "Peers", "The quickest, over ours")
        for part in _tools.chosen([reading, network, physics]):
            part()
