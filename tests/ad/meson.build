unit_tests += 'ad/derivatives'
unit_tests += 'ad/products'
unit_tests += 'ad/tape'
unit_tests += 'ad/values'
