tlens_add_folder(trace host ir reduce)
target_link_libraries(tlens_trace PUBLIC tlens_model)
