#!/usr/bin/env bash
# Runs pytest in a test's runfiles: pytest.sh PYTHON ARGUMENT...
set -euo pipefail

export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONDONTWRITEBYTECODE=1 TF_CPP_MIN_LOG_LEVEL=2
export HOME=$TEST_TMPDIR
exec "$1" -m pytest -q -p no:cacheprovider --basetemp="$TEST_TMPDIR/pytest" \
  ${TESTBRIDGE_TEST_ONLY:+-k "$TESTBRIDGE_TEST_ONLY"} "${@:2}"
