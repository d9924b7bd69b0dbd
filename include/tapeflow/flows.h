/* Learning a flow from one distribution to another, and using it. */
#ifndef TAPEFLOW_FLOWS_H
#define TAPEFLOW_FLOWS_H

#include <tapeflow/flows/codec.h>
#include <tapeflow/flows/evaluate.h>
#include <tapeflow/flows/feed.h>
#include <tapeflow/flows/fit.h>
#include <tapeflow/flows/generate.h>
#include <tapeflow/flows/mixture.h>
#include <tapeflow/flows/model.h>
#include <tapeflow/flows/options.h>
#include <tapeflow/flows/path.h>
#include <tapeflow/flows/recipe.h>
#include <tapeflow/flows/sampler.h>
#include <tapeflow/flows/space.h>
#include <tapeflow/flows/spec.h>
#include <tapeflow/flows/table.h>
#include <tapeflow/flows/trainer.h>
#include <tapeflow/flows/transport.h>
#include <tapeflow/flows/writer.h>
#include <tapeflow/nn.h>

#endif
