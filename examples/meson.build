examples = [
  'custom_op',
  'potential',
]
foreach name : examples
  executable(name, name + '.c', dependencies: tapeflow)
endforeach
