_target_: imrag.refiners.mmr.MMR
