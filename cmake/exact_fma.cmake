# Decorates every Fma in the SPIR-V assembly FILE with NoContraction, which GLSL's `precise` does only for operators.
file(READ ${FILE} text)
string(REGEX MATCHALL "%[0-9]+ = OpExtInst [^ ]+ [^ ]+ Fma" instructions "${text}")
list(TRANSFORM instructions REPLACE "(%[0-9]+) .*" "OpDecorate \\1 NoContraction\n")
list(JOIN instructions "" decorations)
string(REPLACE "%void = OpTypeVoid" "${decorations}%void = OpTypeVoid" text "${text}")
file(WRITE ${FILE} "${text}")
