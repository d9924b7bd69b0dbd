/* Networks as plain C functions: parameters, layers, and training on all threads. */
#ifndef TAPEFLOW_NN_H
#define TAPEFLOW_NN_H

#include <tapeflow/ad.h>
#include <tapeflow/nn/file.h>
#include <tapeflow/nn/layers.h>
#include <tapeflow/nn/network.h>
#include <tapeflow/nn/params.h>
#include <tapeflow/nn/plugin.h>
#include <tapeflow/nn/safetensors.h>
#include <tapeflow/nn/trainer.h>
#include <tapeflow/nn/vision.h>
#include <tapeflow/nn/workers.h>

#endif
