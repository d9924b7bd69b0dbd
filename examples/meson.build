examples = [
  'custom_op',
  'own_loop',
  'potential',
  'ring',
]
foreach name : examples
  executable(name, name + '.c', dependencies: tapeflow)
endforeach
