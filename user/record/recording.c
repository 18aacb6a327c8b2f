#include "record/source.h"

void recording_flush(struct recording *recording)
{
	if (recording->batched)
		recording->sink.consume(recording->sink.self, recording->batch, recording->batched);
	recording->batched = 0;
	g_string_chunk_clear(recording->batch_texts);
}

void recording_emit_values(struct recording *recording, uint32_t track, uint64_t time,
			   const char *text)
{
	struct event *event = recording_next(recording); /* first, as it may drop earlier texts */
	*event =
		(struct event){ EVENT_VALUES, 0, track, time,
				.values = { g_string_chunk_insert(recording->batch_texts, text) } };
}
