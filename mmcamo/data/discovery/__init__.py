"""From a listing of files to a manifest: the sets that a folder holds, and why each other file is not used.

`manifest.read_manifest` runs these steps. Each is a function of the steps before it, and changes none of them.

1. `settings`, `places`: the user's word, from the options and `mmcamo.toml`, on where to look.
2. `inventory`: the files there, sorted by what they are.
3. `coco_sets`: the dataset's word on which photo has which label.
4. `pairs`, `label_files`: labels that pair with photos by name, by a short table of rules.
5. `split_lists`: the dataset's word on its splits. Where it has none, `splits` reads them from the folders' names.
6. `naming`, `overlaps`: each set's name, and one reading where sets share photos or classes.

Where a step finds two readings, it asks the user. It never picks the likelier one.
"""
