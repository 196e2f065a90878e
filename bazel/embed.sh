#!/usr/bin/env bash
# Writes a C++ function that returns text files: embed.sh FUNCTION FILE...
set -euo pipefail

echo '#include "support/embedded_file.h"'
echo 'namespace graphwright {'
echo "std::span<const EmbeddedFile> $1() {"
echo '  static constexpr EmbeddedFile kFiles[] = {'
for file in "${@:2}"; do
  printf '{"%s", {R"embedded(' "${file##*/}"
  cat "$file"
  echo ")embedded\", $(wc -c <"$file")}},"
done
echo '  };'
echo '  return kFiles;'
echo '}'
echo '}'
