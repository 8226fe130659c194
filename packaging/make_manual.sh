#!/usr/bin/env bash
# Writes a man page for mrapp and for each of its commands, from their own help.
# Usage: make_manual.sh MRAPP INTRODUCTION DIRECTORY
set -euo pipefail
mrapp=$1 introduction=$2 directory=$3
mkdir -p "$directory"

# In a help, a line that ends with a colon is a heading, and an indented one is a term with its meaning.
to_roff() {
  sed -e 's/\\/\\e/g; s/-/\\-/g; s/^[.'"'"']/\\\&&/' | awk '
    /^$/ { next }
    /^Usage:/ { print ".SH SYNOPSIS\n" substr($0, 8); usage = 1; next }
    /^       [^ ]/ && usage { print ".br\n" substr($0, 8); next }
    { usage = 0 }
    /^Example:/ { print ".SH EXAMPLE\n" substr($0, 10); next }
    /^[A-Z][A-Za-z ]*:$/ { print ".SH " toupper(substr($0, 1, length($0) - 1)); next }
    /^  [^ ]/ {
      line = substr($0, 3)
      gap = index(line "  ", "  ")
      meaning = substr(line, gap)
      sub(/^ +/, "", meaning)
      print ".TP\n\\fB" substr(line, 1, gap - 1) "\\fR" (meaning == "" ? "" : "\n\\&" meaning)
      next
    }
    /^ / { sub(/^ +/, ""); print "\\&" $0; next }
    { print ".PP\n" $0 }'
}

# page NAME SUMMARY: the help is on standard input.
page() {
  printf '.TH %s 1 "" mrapp "User Commands"\n.ad l\n.nh\n.SH NAME\n%s \\- %s\n' "${1^^}" "$1" "$2"
  to_roff
}

help=$("$mrapp" --help)
for command in $(sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' <<<"$help") resume status fs table; do
  text=$("$mrapp" "$command" --help)
  summary=$(sed -n "s/^  $command  *//p" <<<"$help")
  [[ $text == Usage:* ]] || { summary=$(head -n 1 <<<"$text") && text=$(tail -n +2 <<<"$text"); }
  page "mrapp-$command" "$summary" <<<"$text" >"$directory/mrapp-$command.1"
done
"$mrapp-launch" --help | page mrapp-launch 'Start a job, and start it again until it is done' >"$directory/mrapp-launch.1"
page mrapp 'MapReduce for supercomputers' <<<"$help" | cat - "$introduction" >"$directory/mrapp.1"
