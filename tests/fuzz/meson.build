foreach reader : ['table', 'npy', 'idx', 'model']
  executable('fuzz_' + reader, 'fuzz_' + reader + '.c', 'exercise.c',
    include_directories: includes,
    link_with: libtapeflow.get_static_lib(),
    link_args: '-fsanitize=fuzzer',
    dependencies: library_dependencies,
  )
endforeach
