#pragma once

#include <string>
#include <string_view>

// Results go to stdout, and everything else to stderr.
namespace weft::cli {

/// To stdout. These two throw if it cannot be written, so that a full disk is not taken for
/// success.
void print(std::string_view text);
void flush_output();

/// A line on stderr, in place of any status line.
void say(std::string_view line);
/// A line that the next one replaces. It shows only on a terminal.
void show_status(std::string_view line);

/// From now on, Ctrl-C and SIGTERM only set interrupted(). A second Ctrl-C ends the process.
void catch_interrupts();
bool interrupted();
/// The status that shells give a process ended by that signal.
int interrupt_status();
/// Makes a write past `ulimit -f` an error like any other, instead of a signal.
void survive_file_size_limit();

}  // namespace weft::cli
