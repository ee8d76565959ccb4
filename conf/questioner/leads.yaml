_target_: imrag.reasoner.leads.Leads
