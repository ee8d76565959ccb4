_target_: imrag.reasoner.fixed_queries.FixedQueries
