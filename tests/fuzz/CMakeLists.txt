add_custom_target(fuzzers)

# fuzzer(NAME layer...). The preset `fuzz` links it with libFuzzer. Other builds only compile it, for the warnings.
function(fuzzer name)
  if(HOSTPROBE_SANITIZE MATCHES "fuzzer")
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    # A fuzzer tries six times as much in optimised code. The layers that it only links are not worth the compile time.
    foreach(target fuzz_${name} base ${ARGN})
      target_compile_options(${target} PRIVATE -O1)
    endforeach()
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

fuzzer(lldp collectors)
fuzzer(messages net)
fuzzer(mirror track)
fuzzer(packet r2r)

# The parsers of `track` call nothing in `agent`, which would bring most of the product into this build.
if(HOSTPROBE_SANITIZE MATCHES "fuzzer")
  get_target_property(libraries track INTERFACE_LINK_LIBRARIES)
  list(REMOVE_ITEM libraries agent)
  set_target_properties(track PROPERTIES INTERFACE_LINK_LIBRARIES "net;tomography;${libraries}" OPTIMIZE_DEPENDENCIES ON)
endif()
