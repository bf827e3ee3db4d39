"""One module for each way of labelling.

A format labels each photo in a file of its own (mask pictures, `labelme`, `yolo`), or many photos in one file (`coco`,
`megadetector`). All but the pictures are read to `outlines.Outlines`. `others` knows formats that we only recognise.
"""
