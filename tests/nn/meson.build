unit_tests += 'nn/layers'
unit_tests += 'nn/trainer'
unit_tests += 'nn/vision'
unit_tests += 'nn/safetensors'
