// The built-in engine: what mlir-opt registers, without its test dialect and test passes.
// It also has LLVM's FileCheck.
#include "glue.h"

#include "llvm/FileCheck/FileCheck.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

PASSWALK_API void passwalkRegister(MlirDialectRegistry registry) {
  mlir::registerAllPasses();
  mlir::registerAllDialects(*unwrap(registry));
  mlir::registerAllExtensions(*unwrap(registry));
  mlir::registerAllGPUToLLVMIRTranslations(*unwrap(registry));
}

struct PasswalkStrings {
  const MlirStringRef *items;
  size_t count;

  std::vector<llvm::StringRef> unwrapped() const {
    std::vector<llvm::StringRef> strings;
    for (MlirStringRef item : llvm::ArrayRef(items, count))
      strings.push_back(unwrap(item));
    return strings;
  }
};

struct PasswalkFileCheckJob {
  MlirStringRef checksName, checks, outputName, output;
  PasswalkStrings checkPrefixes, commentPrefixes, implicitCheckNot, definitions;
  bool allowDeprecatedDagOverlap, allowEmpty, allowUnusedPrefixes, enableVarScope, ignoreCase,
      matchFullLines, strictWhitespace, verbose;
};

// Returns whether the checks hold. LLVM's FileCheck library says why not on standard error.
PASSWALK_API bool passwalkFileCheck(const PasswalkFileCheckJob *job) {
  llvm::FileCheckRequest request;
  request.CheckPrefixes = job->checkPrefixes.unwrapped();
  request.CommentPrefixes = job->commentPrefixes.unwrapped();
  request.ImplicitCheckNot = job->implicitCheckNot.unwrapped();
  request.GlobalDefines = job->definitions.unwrapped();
  request.AllowDeprecatedDagOverlap = job->allowDeprecatedDagOverlap;
  request.AllowEmptyInput = job->allowEmpty;
  request.AllowUnusedPrefixes = job->allowUnusedPrefixes;
  request.EnableVarScope = job->enableVarScope;
  request.IgnoreCase = job->ignoreCase;
  request.MatchFullLines = job->matchFullLines;
  request.NoCanonicalizeWhiteSpace = job->strictWhitespace;
  request.Verbose = request.VerboseVerbose = job->verbose;

  llvm::SmallVector<char, 0> checks, output;
  llvm::SourceMgr sources;
  llvm::FileCheck checker(request);
  auto add = [&](MlirStringRef name, MlirStringRef text, llvm::SmallVectorImpl<char> &storage) {
    // It looks one byte ahead, where a copy has a zero.
    auto copy = llvm::MemoryBuffer::getMemBufferCopy(unwrap(text));
    llvm::StringRef canonical = checker.CanonicalizeFile(*copy, storage);
    sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(canonical, unwrap(name)), {});
    return canonical;
  };
  if (!checker.ValidateCheckPrefixes() || checker.readCheckFile(sources, add(job->checksName, job->checks, checks)))
    return false;
  if (!job->output.length && !job->allowEmpty)
    return llvm::errs() << "FileCheck error: '" << unwrap(job->outputName) << "' is empty.\n", false;
  return checker.checkInput(sources, add(job->outputName, job->output, output));
}
