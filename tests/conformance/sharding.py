"""Exports sharded JAX functions with passwalk, and runs each export on eight CPU devices.

    sharding.py PASSWALK

An export must compile to the collectives of JAX's own program, and give its numbers.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
import jax
import numpy as np
from jax._src import compiler, xla_bridge
from jax._src.lib import _jax, xla_client
from jax.sharding import Mesh, NamedSharding, PartitionSpec

MESH = Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))


def split(*axes: str | None) -> NamedSharding:
    return NamedSharding(MESH, PartitionSpec(*axes))


def collectives(hlo: str) -> list[str]:
    return sorted(
        re.findall(
            r" (all-reduce|all-gather|all-to-all|collective-permute)(?:-start)?\(", hlo
        )
    )


def load(file: Path, uses_shardy: bool) -> Any:
    code: Any = file.read_bytes()
    if file.name == "hlo":
        code = _jax.mlir.hlo_to_stablehlo(code)
    options = compiler.get_compile_options(1, 8, np.arange(8).reshape(1, 8))
    options.executable_build_options.use_spmd_partitioning = True
    options.executable_build_options.use_shardy_partitioner = uses_shardy
    return xla_bridge.get_backend().compile_and_load(
        code, xla_client.DeviceList(tuple(jax.devices())), options
    )


def check(function: Any, shardings: list[NamedSharding], uses_shardy: bool) -> None:
    jax.config.update("jax_use_shardy_partitioner", uses_shardy)
    rng = np.random.default_rng(0)
    inputs = [
        jax.device_put(rng.standard_normal((8, 8)).astype("f4"), sharding)
        for sharding in shardings
    ]
    jitted = jax.jit(function, in_shardings=shardings, out_shardings=split("data"))
    lowered, expected = jitted.lower(*inputs), jitted(*inputs)
    theirs = collectives(lowered.compile().as_text() or "")
    assert theirs, "the function needs no communication"
    Path("in.mlir").write_text(lowered.as_text())
    for name in "hlo", "stablehlo":
        subprocess.run(
            [sys.argv[1], "export", "in.mlir", "--to", name, "-o", name], check=True
        )
        program = load(Path(name), uses_shardy)
        assert collectives(program.hlo_modules()[0].to_string()) == theirs, name
        shards = program.execute_sharded(
            inputs
        ).disassemble_into_single_device_arrays()[0]
        result = jax.make_array_from_single_device_arrays(
            expected.shape, split("data"), shards
        )
        np.testing.assert_allclose(result, expected, atol=1e-4)


def main() -> None:
    tiles = PartitionSpec("data", "model")
    total = jax.shard_map(
        lambda x: jax.lax.psum(x, "model"),
        mesh=MESH,
        in_specs=tiles,
        out_specs=PartitionSpec("data"),
    )
    for uses_shardy in True, False:
        check(
            lambda x, a, b: jax.nn.gelu(x @ a) @ b,
            [split("data"), split(None, "model"), split("model")],
            uses_shardy,
        )
        check(
            lambda x: jax.lax.with_sharding_constraint(x * 2, split(None, "model")) + 1,
            [split("data")],
            uses_shardy,
        )
        check(total, [split("data", "model")], uses_shardy)


if __name__ == "__main__":
    main()
