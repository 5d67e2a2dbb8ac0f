//! The safe functions of the worker's edge, on the built-in engine. This program links MLIR.
#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../src/worker/edge/mod.rs"]
mod edge;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use edge::allocations::Watch;
use edge::compiler::Compiler;
use edge::constant::Constant;
use edge::editing::{Op, erase, erase_argument, erase_block, move_before, users};
use edge::module::Module;
use edge::ops::{arguments_of, blocks_of, text_of};
use edge::tracing::{Event, WeakOp, run_traced};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, BlockLike, ValueLike};
use melior::pass::PassManager;
use passwalk::engine::protocol::PrintFlags;

const FUNCTION: &str = "func.func @f(%unused: f32, %x: i32) -> i32 {
  %dead = arith.muli %x, %x : i32
  %sum = arith.addi %x, %x : i32
  return %sum : i32
}";

/// A worker has one thread and one watch, so the tests run one at a time.
fn with_module(test: impl FnOnce(&Compiler, Module)) {
    static LOCK: Mutex<()> = Mutex::new(());
    let _alone = LOCK.lock();
    let compiler = Compiler::new();
    let context = Box::leak(Box::new(Context::new_with_registry(&compiler.dialects, false)));
    test(&compiler, Module::parse(context, "", FUNCTION.as_bytes(), true).unwrap());
}

fn find<'a>(module: &'a Module, name: &str) -> Op<'a> {
    let mut found = None;
    module.for_each_op(|op| found = found.or((text_of(op.name()) == name).then_some(op)));
    found.unwrap()
}

fn panics(work: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(work)).is_err()
}

#[test]
fn what_is_erased_leaves_the_module_and_can_still_be_read() {
    with_module(|_, module| {
        let dead = find(&module, "arith.muli");
        let body = dead.block().unwrap();
        let [unused, x] = Vec::from_iter(arguments_of(body))[..] else { panic!() };
        erase(dead);
        erase(dead);
        erase_argument(body, 0);
        assert_eq!((text_of(dead.name()).as_str(), dead.operand_count()), ("arith.muli", 0));
        assert!(dead.next_in_block().is_none() && dead.parent_operation().is_none());
        assert_eq!(unused.r#type().to_string(), "f32");
        assert_eq!((users(x).len(), body.argument(0).unwrap().argument_number()), (2, 0));
        assert!(!module.root.to_string().contains("muli"));
    });
}

#[test]
fn an_edit_that_would_corrupt_the_module_panics() {
    with_module(|_, module| {
        let before = module.print(PrintFlags::default(), true, None);
        let (function, sum) = (find(&module, "func.func"), find(&module, "arith.addi"));
        let body = blocks_of(function).next().unwrap();
        assert!(panics(|| move_before(function, sum)));
        assert!(panics(|| move_before(module.top(), sum)));
        assert!(panics(|| erase_argument(body, 1)));
        assert!(panics(|| erase_argument(body, 2)));
        assert!(panics(|| erase_block(body)));
        assert_eq!(module.print(PrintFlags::default(), true, None), before);
        assert!(panics(|| erase(sum)));
    });
}

#[test]
fn only_an_elements_attribute_is_a_constant() {
    with_module(|_, module| {
        let constant = |text| Constant::new(Attribute::parse(module.context, text).unwrap());
        assert!(constant("1 : i32").is_none());
        assert_eq!(*constant("dense<[1, 2]> : tensor<2xi8>").unwrap().bytes(), [1, 2]);
    });
}

struct Observed {
    module: Module,
    kept: Vec<WeakOp>,
    /// Which of the kept ops could be reached at the last event.
    reachable: Vec<bool>,
}

impl AsMut<Module> for Observed {
    fn as_mut(&mut self) -> &mut Module {
        &mut self.module
    }
}

#[test]
fn a_weak_op_cannot_be_reached_once_it_is_freed() {
    with_module(|compiler, module| {
        let manager = PassManager::new(module.context);
        manager
            .add_pass(compiler.build("builtin.module", "cse", "").unwrap().remove(0).into_melior());
        let mut observed = Observed { module, kept: Vec::new(), reachable: Vec::new() };
        assert!(run_traced(
            &mut observed,
            &manager,
            |Observed { module, kept, reachable }, event| {
                if matches!(event, Event::Reported(..)) {
                    if kept.is_empty() {
                        kept.extend(
                            ["arith.muli", "arith.addi"]
                                .map(|name| WeakOp::new(find(module, name))),
                        );
                    }
                    *reachable = kept.iter().map(|op| op.upgrade(module).is_some()).collect();
                }
            }
        ));
        assert_eq!(observed.reachable, [false, true]);
        assert!(observed.kept[1].upgrade(&observed.module).is_none());
    });
}

#[test]
fn watches_come_and_go_while_another_thread_frees_memory() {
    with_module(|_, _| {
        let address = |memory: &u64| std::ptr::from_ref(memory).addr();
        let is_done = AtomicBool::new(false);
        let outcomes: Vec<bool> = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    drop(std::hint::black_box(Box::new(0u64)));
                }
            });
            let sees_just_the_freed_half = |count: usize| {
                let mut boxes = Vec::from_iter((0..count).map(|_| Box::new(0u64)));
                let addresses = Vec::from_iter(boxes.iter().map(|memory| address(memory)));
                let watch = Watch::start(addresses.iter().copied());
                boxes.truncate(count / 2);
                (0..count).all(|at| watch.is_live(addresses[at]) == (at < count / 2))
            };
            let outcomes = (0..500).map(sees_just_the_freed_half).collect();
            is_done.store(true, Ordering::Relaxed);
            outcomes
        });
        assert_eq!(outcomes, [true; 500]);
    });
}

#[test]
fn a_panic_ends_a_watch() {
    with_module(|compiler, _| {
        assert!(panics(|| {
            let _watch = Watch::start([8].into_iter());
            panic!("a step has failed");
        }));
        compiler.check_op_identity().unwrap();
    });
}
