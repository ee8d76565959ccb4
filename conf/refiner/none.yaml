_target_: imrag.refiners.passthrough.PassThrough
