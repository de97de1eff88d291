# Writes the manual page from the command's own help: cmake -DSATU=PROGRAM -DVERSION=X -DOUTPUT=satu.1 -P manual.cmake

# The help for these words, with the characters escaped that roff would act on.
function(read_help result)
  execute_process(COMMAND ${SATU} ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

read_help(overview)
string(REGEX MATCH "^Usage: ([^\n]*)\n\n(.*)\n\n(.*)\n$" unused "${overview}")
set(synopsis "${CMAKE_MATCH_1}")
set(description "${CMAKE_MATCH_3}")
string(REGEX MATCHALL "\n  [^ ]+" names "\n${CMAKE_MATCH_2}")

foreach(name ${names})
  string(REGEX REPLACE "[\n \\\\]" "" name "${name}")
  read_help(help ${name})
  string(REGEX REPLACE "^Usage: ([^\n]*)\n\n" ".SS \"\\1\"\n" help "${help}")
  string(REGEX REPLACE "\n +((\\\\-., )?\\\\-\\\\-[^ ]+) ([^ ]*)  +" "\n.TP\n\\\\fB\\1\\\\fI \\3\\\\fR\n" help "${help}")
  string(REPLACE "\nExample:\n  " "\n.PP\nExample:\n.B " help "${help}")
  string(REPLACE "\n\n" "\n" help "${help}")
  string(APPEND commands "${help}")
endforeach()

file(WRITE ${OUTPUT} ".TH SATU 1 \"\" \"satu ${VERSION}\" \"User Commands\"
.SH NAME
satu \\- run, shrink and train neural networks
.SH SYNOPSIS
.B ${synopsis}
.SH DESCRIPTION
${description}
.SH COMMANDS
${commands}.SH ENVIRONMENT
.TP
.B SATU_ISA
The default for \\fB\\-\\-isa\\fR.
.TP
.B SATU_PLUGIN_PATH
Folders in which to look for backend plug\\-ins.
.SH SEE ALSO
The full manual is in the folder \\fIshare/doc/satu/docs\\fR, starting with \\fIcli.md\\fR.
")
