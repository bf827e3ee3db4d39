"""What the scores are called. Imports nothing, so that the command line can list them."""

MEASURES = ("S", "wF", "MAE", "meanE", "maxE", "adpE", "meanF", "maxF", "adpF", "IoU", "Dice")
AP_MEASURES = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")
LOWER_IS_BETTER = ("MAE", "false_alarm_rate")
# What a paper's table shows, unless the user chooses.
USUAL_MEASURES = ("S", "wF", "meanE", "MAE", "AP", "AP50", "AP75")
