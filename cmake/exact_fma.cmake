# Turns the SPIR-V assembly MODULE.spvasm into MODULE.inc, with every Fma decorated NoContraction. GLSL's `precise` does
# that only for operators.
file(READ ${MODULE}.spvasm text)
string(REGEX MATCHALL "%[0-9]+ = OpExtInst [^ ]+ [^ ]+ Fma" instructions "${text}")
list(TRANSFORM instructions REPLACE "(%[0-9]+) .*" "OpDecorate \\1 NoContraction\n")
list(JOIN instructions "" decorations)
string(REPLACE "%void = OpTypeVoid" "${decorations}%void = OpTypeVoid" text "${text}")
file(WRITE ${MODULE}.spvasm "${text}")
execute_process(COMMAND ${SPIRV_AS} --target-env vulkan1.2 ${MODULE}.spvasm -o ${MODULE}.spv COMMAND_ERROR_IS_FATAL ANY)
file(READ ${MODULE}.spv bytes HEX)
string(REGEX REPLACE "(..)(..)(..)(..)" "0x\\4\\3\\2\\1," words ${bytes})
file(WRITE ${MODULE}.inc "{${words}}")
