_target_: imrag.refiners.rewrite.Rewriter
