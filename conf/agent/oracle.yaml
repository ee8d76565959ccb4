_target_: imrag.agents.oracle.Oracle
