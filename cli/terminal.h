#pragma once

#include <string>
#include <string_view>

// Results go to stdout, and everything else to stderr.
namespace weft::cli {

/// Call it first. No file then takes the place of a closed stream, and a write to a broken pipe or
/// past `ulimit -f` is an error like any other, not a signal.
void guard_streams();

/// To stdout, with control characters escaped if that is a terminal. These two throw if it cannot
/// be written, so that a full disk is not taken for success; a broken pipe ends the process.
void print(std::string_view text);
void flush_output();

/// A line on stderr, in place of any status line, with its control characters escaped.
void say(std::string_view line);
void say_lines(std::string_view text);
/// A line that the next one replaces. It shows only on a terminal.
void show_status(std::string_view line);

/// From now on, Ctrl-C, SIGTERM, SIGHUP and schedulers' warnings only set interrupted(). A second
/// Ctrl-C ends the process.
void catch_interrupts();
bool interrupted();
/// The status that shells give a process ended by that signal.
int interrupt_status();

}  // namespace weft::cli
