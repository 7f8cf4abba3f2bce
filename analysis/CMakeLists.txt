tlens_add_folder(analysis collectives hangs host operators ranks)
target_link_libraries(tlens_analysis PUBLIC tlens_trace)
