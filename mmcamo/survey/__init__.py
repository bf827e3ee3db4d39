"""What `mmcamo predict` does: a folder of results that grows with each card of photos.

| File | Job |
|---|---|
| `run` | One run of the command, from the inputs to the tables |
| `store` | The one truth: the files, what the model said, and apart from that what people said |
| `inputs`, `identity`, `recognition` | List the files, read what they are, and tell which the survey has already |
| `photos`, `clips`, `folder` | Predict, and write the pictures |
| `entries`, `events`, `repeats` | A photo with the model's word and the person's together; visits; leaves and stones |
| `marks`, `boxes`, `edits`, `cells` | What people say, from the review page and from the tables |
| `publishing`, `tables`, `exports`, `labels`, `review` | All that is written from the store |
| `trust`, `negatives` | What `evaluate` and `train` make of marks |
| `migrations` | Surveys of earlier releases |
"""
