_target_: imrag.data.encyclopedia.generate
