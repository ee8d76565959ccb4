_target_: imrag.agents.im_rag.IMRAG
