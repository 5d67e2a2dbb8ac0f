//! Workers with a library in `LD_PRELOAD`: another allocator, or one that a test has built.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::debug_lineage::HALF_LOWERED;
use crate::desk_with;
use crate::support::{Desk, PASSWALK, Ran};

const WITH_BLOB: &str = r#"func.func @f() -> tensor<4xi8> {
  %0 = arith.constant dense_resource<weights> : tensor<4xi8>
  return %0 : tensor<4xi8>
}
{-# dialect_resources: { builtin: { weights: "0x0400000061616161" } } #-}"#;

fn preloading(desk: &Desk, library: impl AsRef<OsStr>, words: &str) -> Ran {
    Ran::of(desk.command(PASSWALK).env("LD_PRELOAD", library).args(words.split(' ')))
}

fn build_library(desk: &Desk, source: &str, links_mlir: bool) -> PathBuf {
    let (prefix, mut command) = (env!("MLIR_SYS_220_PREFIX"), desk.command("c++"));
    command.args(["-shared", "-fPIC", "-std=c++17", "-DNDEBUG", "-fno-rtti", "-o", "library.so"]);
    command.arg(desk.write("library.cpp", source));
    if links_mlir {
        command.args([format!("-isystem{prefix}/include"), format!("-L{prefix}/lib")]);
        command.args([&format!("-Wl,-rpath,{prefix}/lib"), "-lMLIR", "-lLLVM"]);
    }
    Ran::of(&mut command).exits(0);
    desk.path("library.so")
}

#[test]
fn every_engine_starts_and_follows_ops_with_another_allocator() {
    let desk = desk_with("leftover_cast.mlir");
    let why = format!("why in.mlir -p {HALF_LOWERED} --step 0 --op arith.addf --json");
    desk.write("blob.mlir", WITH_BLOB);
    let history = desk.passwalk(&why).exits(0).out;
    for allocator in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"] {
        let ran = preloading(&desk, allocator, &why).exits(0);
        assert!(!ran.err.contains("cannot be preloaded"), "install {allocator}");
        assert_eq!(ran.out, history, "{allocator}");
        for engine in ["tensorflow", "iree"] {
            preloading(&desk, allocator, &format!("run blob.mlir -p cse --engine {engine}"))
                .exits(0);
        }
    }
}

#[test]
fn an_engine_whose_ops_are_not_seen_to_be_freed_is_refused() {
    let desk = desk_with("matmul.mlir");
    let library = build_library(&desk, r#"extern "C" void mlirOperationDestroy(void *) {}"#, false);
    preloading(&desk, library, "run in.mlir -p cse")
        .exits(2)
        .says("cannot see this engine free an op");
}

/// Passes that give the blob `weights` new data, or write to the data that it has.
const BLOB_PASSES: &str = r#"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Pass/Pass.h"
using namespace mlir;

template <bool inPlace, char byte> struct Fill : PassWrapper<Fill<inPlace, byte>, OperationPass<>> {
  StringRef getArgument() const override {
    static std::string name = std::string(inPlace ? "write-" : "replace-") + byte;
    return name;
  }
  void runOnOperation() override {
    auto &blobs = DenseResourceElementsHandle::getManagerInterface(&this->getContext()).getBlobManager();
    if (!inPlace)
      blobs.update("weights", HeapAsmResourceBlob::allocate(4, 4));
    for (char &element : blobs.lookup("weights")->getBlob()->getMutableData())
      element = byte;
  }
};
PassRegistration<Fill<false, 'a'>> replaceA;
PassRegistration<Fill<false, 'b'>> replaceB;
PassRegistration<Fill<true, 'c'>> writeC;
"#;

#[test]
fn a_step_that_changes_only_a_resource_has_changed_the_module() {
    let desk = Desk::new();
    desk.write("in.mlir", WITH_BLOB);
    let words = "steps in.mlir --json -p cse,replace-a,replace-b,cse,write-c,write-c";
    let steps = preloading(&desk, build_library(&desk, BLOB_PASSES, true), words).exits(0).json();
    let statuses = steps["steps"].as_array().unwrap().iter().map(|step| &step["status"]);
    assert_eq!(
        Vec::from_iter(statuses),
        ["unchanged", "unchanged", "changed", "unchanged", "changed", "unchanged"]
    );
}
