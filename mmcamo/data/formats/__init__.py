"""One module for each way of labelling.

A format either labels each photo in a file of its own (mask pictures, `labelme`, `yolo`) or all in one (`coco`).
All but the pictures are read to `outlines.Outlines`. `others` knows the formats that we only recognise.
"""
