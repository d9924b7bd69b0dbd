#include "tools/pictures/pictures.h"

void pictures_prepare(const char *folder, const flow_codec *codec)
{
    (void)codec;
    command_fail("%s is a folder, and tapeflow was built without libpng, TurboJPEG or libexif",
                 folder);
}

flow_table *pictures_read(const char *folder, int size, flow_read_options options)
{
    (void)size;
    pictures_prepare(folder, options.like);
    return NULL;
}

bool pictures_write(const char *folder, const flow_codec *codec, const double *values,
                    int64_t first, int64_t count, int64_t total, ad_error *error)
{
    (void)values, (void)first, (void)count, (void)total, (void)error;
    pictures_prepare(folder, codec);
    return false;
}
