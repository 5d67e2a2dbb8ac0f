//! LiteRT and NumPy, for each version of Python that they are made for.

use crate::engine::specs::Wheel;

pub const WHEELS: &[Wheel] = &[
    litert(
        "3.11",
        "ai_edge_litert-2.5.1-cp311-cp311-manylinux_2_27_x86_64.whl",
        "0001a1b98068a396393d05c0c79bdbf933a6234fc49cef34c40b2346572a9886",
    ),
    numpy(
        "3.11",
        "numpy-2.4.6-cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
        "89cd468399cfd2504718f0ba50e410dca55a170b61a02ad92bb18c8a65186e93",
    ),
    litert(
        "3.12",
        "ai_edge_litert-2.5.1-cp312-cp312-manylinux_2_27_x86_64.whl",
        "9b6b1d0bc7d6f6df36a9236a4f3f8bb2bca17a2613c0351f91caea36755753ef",
    ),
    numpy(
        "3.12",
        "numpy-2.4.6-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
        "90f9849678c75fe7afa2d348ac842c168b0a4d3d61919687216dfc547976d853",
    ),
    litert(
        "3.13",
        "ai_edge_litert-2.5.1-cp313-cp313-manylinux_2_27_x86_64.whl",
        "e342ed1246b72c7bf449c8618b2ac01ba8fd4469f0b68afe70f4fd81436b14b1",
    ),
    numpy(
        "3.13",
        "numpy-2.4.6-cp313-cp313-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
        "a7830bab239b79cda9c08c2da014761cafb48da6150e1da17ac06283f43b6089",
    ),
    litert(
        "3.14",
        "ai_edge_litert-2.5.1-cp314-cp314-manylinux_2_27_x86_64.whl",
        "c08c38494a8aabac33efad6425bd245da50e036036c68f7b239584168332780b",
    ),
    numpy(
        "3.14",
        "numpy-2.4.6-cp314-cp314-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
        "a2c306dea656c12c68f51f4cea133cbe78ca7435eb28c735eac1d3ebe73be6e8",
    ),
];

const fn litert(python: &'static str, file: &'static str, sha256: &'static str) -> Wheel {
    Wheel {
        project: "ai-edge-litert",
        file,
        sha256,
        megabytes: 18,
        libraries: &[],
        python: Some(python),
    }
}

const fn numpy(python: &'static str, file: &'static str, sha256: &'static str) -> Wheel {
    Wheel { project: "numpy", megabytes: 17, ..litert(python, file, sha256) }
}
