/* Tensors, and their derivatives on a define-by-run tape. */
#ifndef TAPEFLOW_AD_H
#define TAPEFLOW_AD_H

#include <tapeflow/ad/check.h>
#include <tapeflow/ad/custom.h>
#include <tapeflow/ad/derivatives.h>
#include <tapeflow/ad/error.h>
#include <tapeflow/ad/ops.h>
#include <tapeflow/ad/random.h>
#include <tapeflow/ad/tape.h>
#include <tapeflow/ad/vision.h>

#endif
