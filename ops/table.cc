// Prints the table of ops in docs/ops.md.
#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "ops/catalog.h"

namespace graphwright {
namespace {

// Marks the ops that are defined by an expansion.
std::string Entry(const OpDef& op) { return absl::StrCat(" `", op.name, op.expand ? "`\\*" : "`"); }

std::string Table() {
  std::string table = "| File in ops/ | Ops |\n| --- | --- |\n";
  int count = 0;
  for (const Family& family : Families()) {
    OpRegistry ops(TensorFlowSignatures());
    family.define(ops);
    absl::StrAppend(&table, "| ", family.file, " |");
    for (const std::string& name : ops.Names()) {
      const OpDef& op = *ops.Find(name);
      if (!op.is_runnable() || name == kConstOp) continue;
      table += Entry(op);
      ++count;
    }
    table += " |\n";
  }
  return absl::StrCat(table, "\nThat is ", count,
                      " ops. Those marked \\* are defined by an expansion.\n");
}

}  // namespace
}  // namespace graphwright

int main() { std::fputs(graphwright::Table().c_str(), stdout); }
