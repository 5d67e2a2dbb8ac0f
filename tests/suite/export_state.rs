//! In the workbench, the state of an export step is the text that it wrote.

use crate::desk_with;
use crate::support::screen::Screen;

#[test]
fn an_export_step_shows_the_text_that_it_wrote() {
    let desk = desk_with("matmul.mlir");
    for (format, size, line) in [("llvm-ir", (200, 50), "define "), ("asm", (80, 24), ".globl")] {
        let mut screen = Screen::open(&desk.path("in.mlir"), "cse", size);
        screen.press(&format!("x {format} enter ctrl-u '{}' enter", desk.path(format).display()));
        assert_eq!(screen.shows(line).module(), desk.read(format));

        // Only MLIR has graphs, so those are of the module that the export was given.
        let graph = format!("{format}.dot");
        screen.press(&format!("x dot enter ctrl-u '{}' enter", desk.path(&graph).display()));
        assert!(desk.read(&graph).contains("llvm.fmul"));
        assert!(screen.press("left").module().contains("llvm.func"));

        // A later pass goes on from the MLIR.
        screen.press("right a symbol-dce enter");
        assert!(screen.hides(line).module().contains("llvm.func"));
    }
}
