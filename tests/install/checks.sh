# What scripts/check-install and scripts/check-packaging share. They run in the folder $work.

source_tree=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset WEFT_BACKEND WEFT_PLUGIN_PATH LD_LIBRARY_PATH PYTHONPATH

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# quietly COMMAND... shows the output only if the command fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

# says PATTERN COMMAND... needs the command to succeed, and to print that.
says() {
  local output
  output=$("${@:2}" 2>&1) || fail "${*:2}"$'\n'"$output"
  grep -Eq -- "$1" <<<"$output" || fail "${*:2} did not say $1"$'\n'"$output"
}

awk 'BEGIN { print "user,price,bought"
  for (i = 0; i < 3000; ++i) print "u" i % 50 "," i * 37 % 101 / 10 "," (i * 37 % 101 < 30 + i % 2 * 40) }' \
  >"$work/rows.csv"

# trains WEFT BACKEND...
trains() {
  local backend model
  model=$(mktemp -p "$work")
  for backend in "${@:2}"; do
    says "device: $backend:0" "$1" train "$work/rows.csv" --target bought --out "$model" \
      --backend "$backend" --hidden 16 --epochs 2 --lr 0.02 --ensemble 1
    says '^auc +(0\.9|1)' "$1" eval "$model" "$work/rows.csv" --backend cpu
  done
}

# serves WEFT asks a server of its own for one row, and stops it.
serves() {
  local model server line answer='' body='{"rows": [{"user": "u1", "price": 0.5}]}' log socket
  model=$(mktemp -p "$work")
  quietly "$1" train "$work/rows.csv" --target bought --out "$model" --backend cpu --hidden 16 \
    --epochs 2 --lr 0.02 --ensemble 1
  exec {log}< <(exec "$1" serve "$model" --port 0 --backend cpu 2>&1)
  server=$!
  while read -r line <&"$log" && [[ $line != serving* ]]; do :; done
  if [[ $line == serving* ]] && exec {socket}<>"/dev/tcp/127.0.0.1/${line##*:}"; then
    printf 'POST /predict HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' ${#body} "$body" >&"$socket"
    answer=$(cat <&"$socket")
    exec {socket}>&-
  fi
  kill "$server" || true
  wait "$server" || fail "$1 serve ended with the status $?"
  exec {log}<&-
  [[ $answer == *'"prediction":"1"'* ]] || fail "$1 serve answered: $answer"
}

# reads_parquet WEFT
reads_parquet() {
  says 'tags: multi-valued' "$1" train "$source_tree/tests/files/sample.parquet" --target y \
    --out "$(mktemp -p "$work")" --backend cpu --epochs 1
}

# runs_examples FOLDER runs the programs that were built there from examples/.
runs_examples() {
  quietly "$1/train" "$work/from-c"
  says '^user 2: yes.*' "$1/predict" "$work/from-c"
  says '^user 3: no' "$1/predict" "$work/from-c"
  says 'epoch 3: AUC (0\.9|1)' "$1/custom_network" "$work/rows.csv" bought
  for backend in cpu opencl; do
    says "^right on $backend" env WEFT_BACKEND=$backend "$1/own_kernel"
  done
}

# unpack_debs FOLDER ROOT PACKAGE...
unpack_debs() {
  local package
  for package in "${@:3}"; do dpkg-deb -x "$1/$package"_*.deb "$2"; done
}
