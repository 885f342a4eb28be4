"""The flags of `vllm serve`. Written by tests/support/flag_table.py: do not edit."""

# ruff: noqa: E501
RELEASES = ("0.33", "0.35", "0.36")

# releases | names | names that turn it off | kind of value | choices, or a JSON object's keys
# After the kind: + takes several values, ? may take none, and ~ reads "None" or "" as not set.
TABLE = """\
0.33 0.35 0.36 | --additional-config |  | json-or-text |
0.33 0.35 0.36 | --aggregate-engine-logging |  | switch |
0.35 0.36 | --all2all-backend |  | text | allgather_reducescatter alltoall_batched auto deepep_high_throughput deepep_low_latency deepep_v2 flashinfer_all2allv flashinfer_nvlink_one_sided flashinfer_nvlink_two_sided mooncake_ep moonep mori mori_high_throughput mori_low_latency naive nixl_ep pplx
0.33 | --all2all-backend |  | text | allgather_reducescatter deepep_high_throughput deepep_low_latency deepep_v2 flashinfer_all2allv flashinfer_nvlink_one_sided flashinfer_nvlink_two_sided moonep mori_high_throughput mori_low_latency naive nixl_ep pplx
0.36 | --all2all-timeout-seconds |  | int~ |
0.33 0.35 0.36 | --allow-credentials | --no-allow-credentials | switch |
0.33 0.35 0.36 | --allow-deprecated-quantization | --no-allow-deprecated-quantization | switch |
0.33 0.35 0.36 | --allowed-headers |  | json |
0.33 0.35 0.36 | --allowed-local-media-path |  | text |
0.33 0.35 0.36 | --allowed-media-domains |  | text+~ |
0.33 0.35 0.36 | --allowed-methods |  | json |
0.33 0.35 0.36 | --allowed-origins |  | json |
0.33 0.35 0.36 | --anthropic-disabled-thinking-effort |  | text | auto high low max medium none xhigh
0.33 0.35 0.36 | --api-key |  | text+~ |
0.33 0.35 0.36 | --api-server-count -asc |  | int |
0.33 0.35 0.36 | --async-scheduling | --no-async-scheduling | switch |
0.35 0.36 | --async-scheduling-depth |  | int |
0.36 | --attention-backend |  | text~ | AMX_MLA AUTO B12X CAKE CPU_ATTN CPU_MLA CUSTOM CUTLASS_MLA CUTLASS_MSA FLASHINFER FLASHINFER_MLA FLASHINFER_MLA_SPARSE FLASHINFER_MLA_SPARSE_DSV4 FLASHINFER_MLA_SPARSE_DSV41 FLASHINFER_MLA_SPARSE_SM120 FLASHINFER_MLA_SPARSE_SM90 FLASHINFER_TS FLASHMLA FLASHMLA_MEGA_ATTN_DSV41 FLASHMLA_SPARSE FLASHMLA_SPARSE_DSV4 FLASHMLA_SPARSE_DSV41 FLASH_ATTN FLASH_ATTN_DIFFKV FLASH_ATTN_MLA FLASH_ATTN_MLA_SPARSE FLASH_ATTN_MLA_SPARSE_FA4 FLEX_ATTENTION HPC_ATTN KIMI_K3_KV_BALANCED_MLA MINIMAX_M3_SPARSE NEMOTRON_SHORTCUT_SDSA NO_ATTENTION ROCM_AITER_FA ROCM_AITER_MLA ROCM_AITER_MLA_SPARSE ROCM_AITER_TRITON_MLA ROCM_AITER_UNIFIED_ATTN ROCM_ATTN ROCM_FLASHMLA_SPARSE_DSV4 ROCM_FLASHMLA_SPARSE_DSV41 ROCM_OCTAVE ROCM_RDNA_ATTN ROCM_SEGMENTED_ATTN STEP5_DSA TOKENSPEED_MLA TORCH_SDPA TRITON_ATTN TRITON_ATTN_DIFFKV TRITON_FLASHINFER TRITON_FLASH_ATTN TRITON_MLA TRITON_MSA TURBOQUANT ULTRAQUANT XPU_ATTN XPU_MLA_SPARSE
0.35 | --attention-backend |  | text~ | AMX_MLA AUTO B12X CPU_ATTN CPU_MLA CUSTOM CUTLASS_MLA CUTLASS_MSA FLASHINFER FLASHINFER_MLA FLASHINFER_MLA_SPARSE FLASHINFER_MLA_SPARSE_DSV4 FLASHINFER_MLA_SPARSE_DSV41 FLASHINFER_MLA_SPARSE_SM120 FLASHINFER_MLA_SPARSE_SM90 FLASHINFER_TS FLASHMLA FLASHMLA_MEGA_ATTN_DSV41 FLASHMLA_SPARSE FLASHMLA_SPARSE_DSV4 FLASHMLA_SPARSE_DSV41 FLASH_ATTN FLASH_ATTN_DIFFKV FLASH_ATTN_MLA FLASH_ATTN_MLA_SPARSE FLASH_ATTN_MLA_SPARSE_FA4 FLEX_ATTENTION HPC_ATTN KIMI_K3_KV_BALANCED_MLA MINIMAX_M3_SPARSE NEMOTRON_SHORTCUT_SDSA NO_ATTENTION ROCM_AITER_FA ROCM_AITER_MLA ROCM_AITER_MLA_SPARSE ROCM_AITER_TRITON_MLA ROCM_AITER_UNIFIED_ATTN ROCM_ATTN ROCM_FLASHMLA_SPARSE_DSV4 ROCM_FLASHMLA_SPARSE_DSV41 ROCM_OCTAVE ROCM_RDNA_ATTN ROCM_SEGMENTED_ATTN STEP5_DSA TOKENSPEED_MLA TORCH_SDPA TRITON_ATTN TRITON_ATTN_DIFFKV TRITON_FLASHINFER TRITON_FLASH_ATTN TRITON_MLA TRITON_MSA TURBOQUANT ULTRAQUANT XPU_MLA_SPARSE
0.33 | --attention-backend |  | text~ | AMX_MLA AUTO B12X CPU_ATTN CPU_MLA CUSTOM CUTLASS_MLA CUTLASS_MSA FLASHINFER FLASHINFER_MLA FLASHINFER_MLA_SPARSE FLASHINFER_MLA_SPARSE_DSV4 FLASHINFER_MLA_SPARSE_DSV41 FLASHINFER_MLA_SPARSE_SM120 FLASHINFER_MLA_SPARSE_SM90 FLASHMLA FLASHMLA_MEGA_ATTN_DSV41 FLASHMLA_SPARSE FLASHMLA_SPARSE_DSV4 FLASHMLA_SPARSE_DSV41 FLASH_ATTN FLASH_ATTN_DIFFKV FLASH_ATTN_MLA FLASH_ATTN_MLA_SPARSE FLASH_ATTN_MLA_SPARSE_FA4 FLEX_ATTENTION HPC_ATTN MINIMAX_M3_SPARSE NO_ATTENTION ROCM_AITER_FA ROCM_AITER_MLA ROCM_AITER_MLA_SPARSE ROCM_AITER_TRITON_MLA ROCM_AITER_UNIFIED_ATTN ROCM_ATTN ROCM_FLASHMLA_SPARSE_DSV4 ROCM_FLASHMLA_SPARSE_DSV41 ROCM_OCTAVE ROCM_SEGMENTED_ATTN STEP5_DSA TOKENSPEED_MLA TORCH_SDPA TRITON_ATTN TRITON_ATTN_DIFFKV TRITON_FLASHINFER TRITON_FLASH_ATTN TRITON_MLA TRITON_MSA TURBOQUANT ULTRAQUANT XPU_MLA_SPARSE
0.36 | --attention-config -ac |  | config | backend backend_per_kind disable_flashinfer_q_quantization flash_attn_max_num_splits_for_cuda_graph flash_attn_version flashinfer_paged_backend flex_attn_block_m flex_attn_block_n flex_attn_kv_block_size flex_attn_q_block_size hisparse_config indexer_decode_cp indexer_kv_dtype indexer_logits_dtype indexer_sparse_logits minimax_m3_indexer_cp minimax_m3_msa_decode_backend mla_prefill_backend sparse_mla_force_mqa sparse_mla_prefill_workspace_factor sparse_mla_shard_q sparse_mla_shard_q_min_tokens sparse_mla_shard_q_mode tokenspeed_mla_min_split_kv tq_max_kv_splits_for_cuda_graph trtllm_ragged_backend use_non_causal use_prefill_query_quantization use_trtllm_attention
0.35 | --attention-config -ac |  | config | backend backend_per_kind disable_flashinfer_q_quantization flash_attn_max_num_splits_for_cuda_graph flash_attn_version flex_attn_block_m flex_attn_block_n flex_attn_kv_block_size flex_attn_q_block_size hisparse_config indexer_decode_cp indexer_kv_dtype indexer_logits_dtype indexer_sparse_logits minimax_m3_indexer_cp minimax_m3_msa_decode_backend mla_prefill_backend sparse_mla_force_mqa sparse_mla_prefill_workspace_factor sparse_mla_shard_q sparse_mla_shard_q_min_tokens sparse_mla_shard_q_mode tokenspeed_mla_min_split_kv tq_max_kv_splits_for_cuda_graph trtllm_ragged_backend use_non_causal use_prefill_query_quantization use_trtllm_attention
0.33 | --attention-config -ac |  | config | backend backend_per_kind disable_flashinfer_q_quantization flash_attn_max_num_splits_for_cuda_graph flash_attn_version flex_attn_block_m flex_attn_block_n flex_attn_kv_block_size flex_attn_q_block_size hisparse_config indexer_kv_dtype indexer_sparse_logits indexer_tp_shard_min_rows minimax_m3_indexer_cp minimax_m3_msa_decode_backend mla_prefill_backend sparse_mla_force_mqa sparse_mla_prefill_workspace_factor tokenspeed_mla_min_split_kv tq_max_kv_splits_for_cuda_graph trtllm_ragged_backend use_non_causal use_prefill_query_quantization use_trtllm_attention
0.36 | --aux-output-config |  | config | compact_layers enable_return_routed_experts max_bytes object_key_prefix object_store object_store_extra_config
0.33 0.35 | --aux-output-config |  | config | enable_return_routed_experts max_bytes
0.33 0.35 0.36 | --block-size |  | int |
0.35 0.36 | --cache-aware-admission-threshold |  | float |
0.35 0.36 | --cache-aware-admission-window |  | int |
0.33 0.35 0.36 | --chat-template |  | text~ |
0.33 0.35 0.36 | --chat-template-content-format |  | text | auto openai string
0.35 0.36 | --checkpoint-prepare-on-startup | --no-checkpoint-prepare-on-startup | switch |
0.33 0.35 0.36 | --code-revision |  | text~ |
0.33 0.35 0.36 | --cohere-format |  | text |
0.33 0.35 0.36 | --cohere-is-reasoning-model | --no-cohere-is-reasoning-model | switch |
0.33 0.35 0.36 | --collect-detailed-traces |  | text+~ | all model worker
0.35 0.36 | --compilation-config -cc |  | config | backend cache_dir compilation_time compile_cache_save_format compile_mm_encoder compile_ranges_endpoints compile_sizes cudagraph_capture_sizes cudagraph_copy_inputs cudagraph_decoder_replay cudagraph_mm_encoder cudagraph_mode cudagraph_num_of_warmups cudagraph_specialize_lora custom_ops debug_dump_path decode_cudagraph_capture_request_sizes decoder_replay_cudagraph_capture_sizes decoder_replay_trim_threshold disabled_custom_ops dynamic_shapes_config enabled_custom_ops encoder_compilation_time encoder_cudagraph_max_frames_per_batch encoder_cudagraph_max_token_budget encoder_cudagraph_max_vision_items_per_batch encoder_cudagraph_token_budgets fast_moe_cold_start inductor_compile_config inductor_passes ir_enable_torch_wrap local_cache_dir max_cudagraph_capture_size max_decode_cudagraph_capture_requests max_decode_cudagraph_capture_tokens max_prefill_cudagraph_capture_tokens mode pass_config prefill_cudagraph_capture_token_sizes splitting_ops static_all_moe_layers static_forward_context traced_files use_breakable_cudagraph use_inductor_graph_partition
0.33 | --compilation-config -cc |  | config | backend cache_dir compilation_time compile_cache_save_format compile_mm_encoder compile_ranges_endpoints compile_sizes cudagraph_capture_sizes cudagraph_copy_inputs cudagraph_decoder_replay cudagraph_mm_encoder cudagraph_mode cudagraph_num_of_warmups cudagraph_specialize_lora custom_ops debug_dump_path decoder_replay_cudagraph_capture_sizes decoder_replay_trim_threshold disabled_custom_ops dynamic_shapes_config enabled_custom_ops encoder_compilation_time encoder_cudagraph_max_frames_per_batch encoder_cudagraph_max_vision_items_per_batch encoder_cudagraph_token_budgets fast_moe_cold_start inductor_compile_config inductor_passes ir_enable_torch_wrap local_cache_dir max_cudagraph_capture_size mode pass_config splitting_ops static_all_moe_layers static_forward_context traced_files use_inductor_graph_partition
0.33 0.35 0.36 | --config |  | text |
0.33 0.35 0.36 | --config-format |  | text | auto hf mistral
0.33 0.35 0.36 | --convert |  | text | auto classify embed none
0.33 0.35 0.36 | --cp-kv-cache-interleave-size |  | int |
0.33 0.35 0.36 | --cpu-distributed-timeout-seconds |  | int~ |
0.33 0.35 0.36 | --cpu-offload-gb |  | float |
0.33 0.35 0.36 | --cpu-offload-params |  | text+ |
0.33 0.35 0.36 | --cudagraph-capture-sizes |  | int+ |
0.33 0.35 0.36 | --cudagraph-metrics | --no-cudagraph-metrics | switch |
0.33 0.35 0.36 | --custom-histogram-buckets |  | json~ |
0.33 0.35 0.36 | --data-parallel-address -dpa |  | text |
0.33 0.35 0.36 | --data-parallel-backend -dpb |  | text |
0.35 0.36 | --data-parallel-coordinator-startup-timeout-seconds |  | int |
0.33 0.35 0.36 | --data-parallel-external-lb -dpe | --no-data-parallel-external-lb | switch |
0.33 0.35 0.36 | --data-parallel-hybrid-lb -dph | --no-data-parallel-hybrid-lb | switch |
0.33 0.35 0.36 | --data-parallel-multi-port-external-lb -dpm |  | switch |
0.33 0.35 0.36 | --data-parallel-rank -dpn |  | int |
0.33 0.35 0.36 | --data-parallel-rpc-port -dpp |  | int |
0.33 0.35 0.36 | --data-parallel-size -dp |  | int |
0.33 0.35 0.36 | --data-parallel-size-local -dpl |  | int |
0.33 0.35 0.36 | --data-parallel-start-rank -dpr |  | int |
0.33 0.35 0.36 | --data-parallel-supervisor-port |  | int |
0.33 0.35 0.36 | --dbo-decode-token-threshold |  | int |
0.33 0.35 0.36 | --dbo-prefill-token-threshold |  | int |
0.35 0.36 | --dbo-schedule |  | text~ | all-reduce-overlap dispatch-combine-overlap
0.33 0.35 0.36 | --dcp-comm-backend |  | text~ | a2a ag_rs
0.33 0.35 0.36 | --dcp-kv-cache-interleave-size |  | int |
0.33 0.35 0.36 | --dcp-q-replicate | --no-dcp-q-replicate | switch |
0.33 0.35 0.36 | --decode-context-parallel-size -dcp |  | int |
0.33 0.35 0.36 | --default-chat-template-kwargs |  | json |
0.33 0.35 0.36 | --default-mm-loras |  | json~ |
0.33 0.35 0.36 | --device-ids |  | text |
0.33 0.35 0.36 | --diffusion-config -dc |  | json~ |
0.33 0.35 0.36 | --disable-access-log-for-endpoints |  | text~ |
0.33 | --disable-cascade-attn | --enable-cascade-attn --no-disable-cascade-attn | switch |
0.33 0.35 0.36 | --disable-chunked-mm-input | --enable-chunked-mm-input --no-disable-chunked-mm-input | switch |
0.33 0.35 0.36 | --disable-custom-all-reduce | --enable-custom-all-reduce --no-disable-custom-all-reduce | switch |
0.33 0.35 0.36 | --disable-fastapi-docs | --enable-fastapi-docs --no-disable-fastapi-docs | switch |
0.33 0.35 0.36 | --disable-hybrid-kv-cache-manager | --enable-hybrid-kv-cache-manager --no-disable-hybrid-kv-cache-manager | switch |
0.33 0.35 0.36 | --disable-log-stats |  | switch |
0.33 0.35 0.36 | --disable-nccl-for-dp-synchronization | --enable-nccl-for-dp-synchronization --no-disable-nccl-for-dp-synchronization | switch |
0.33 0.35 0.36 | --disable-sliding-window | --enable-sliding-window --no-disable-sliding-window | switch |
0.33 0.35 0.36 | --disable-uvicorn-access-log | --enable-uvicorn-access-log --no-disable-uvicorn-access-log | switch |
0.33 0.35 0.36 | --distributed-executor-backend |  | text~ |
0.33 0.35 0.36 | --distributed-timeout-seconds |  | int~ |
0.33 0.35 0.36 | --download-dir |  | text~ |
0.33 0.35 0.36 | --dp-supervisor-probe-failure-threshold |  | int |
0.33 0.35 0.36 | --dp-supervisor-probe-interval-s |  | float |
0.33 0.35 0.36 | --dp-supervisor-probe-timeout-s |  | float |
0.33 0.35 0.36 | --dp-sync-interval |  | int |
0.33 0.35 0.36 | --dtype |  | text | auto bfloat16 float float16 float32 half
0.35 0.36 | --ec-events-config |  | config~ | buffer_steps enable_ec_cache_events endpoint hwm max_queue_size publisher replay_endpoint topic
0.33 0.35 0.36 | --ec-manager-config |  | config | encoder_cache_manager_cls manager_config
0.33 0.35 0.36 | --ec-transfer-config |  | config~ | ec_buffer_device ec_buffer_size ec_connector ec_connector_extra_config ec_connector_module_path ec_ip ec_port ec_role engine_id mm_encoder_output_widths
0.33 0.35 0.36 | --elastic-ep-max-dp-size |  | int |
0.33 0.35 0.36 | --enable-auto-tool-choice | --disable-auto-tool-choice --no-enable-auto-tool-choice | switch |
0.33 0.35 0.36 | --enable-batch-sharded-sampling | --disable-batch-sharded-sampling --no-enable-batch-sharded-sampling | switch |
0.33 0.35 0.36 | --enable-chunked-prefill | --disable-chunked-prefill --no-enable-chunked-prefill | switch |
0.33 0.35 0.36 | --enable-cumem-allocator | --disable-cumem-allocator --no-enable-cumem-allocator | switch |
0.33 0.35 0.36 | --enable-dbo | --disable-dbo --no-enable-dbo | switch |
0.33 0.35 0.36 | --enable-elastic-ep | --disable-elastic-ep --no-enable-elastic-ep | switch |
0.33 0.35 0.36 | --enable-ep-weight-filter | --disable-ep-weight-filter --no-enable-ep-weight-filter | switch |
0.33 0.35 0.36 | --enable-eplb | --disable-eplb --no-enable-eplb | switch |
0.33 0.35 0.36 | --enable-expert-parallel -ep | --disable-expert-parallel --no-enable-expert-parallel | switch |
0.35 0.36 | --enable-extensible-kv-cache | --disable-extensible-kv-cache --no-enable-extensible-kv-cache | switch |
0.33 0.35 0.36 | --enable-fault-tolerance | --disable-fault-tolerance --no-enable-fault-tolerance | switch |
0.33 0.35 0.36 | --enable-flash-late-interaction | --disable-flash-late-interaction --no-enable-flash-late-interaction | switch |
0.33 0.35 0.36 | --enable-flashinfer-autotune | --disable-flashinfer-autotune --no-enable-flashinfer-autotune | switch |
0.33 0.35 0.36 | --enable-force-include-usage | --disable-force-include-usage --no-enable-force-include-usage | switch |
0.33 0.35 0.36 | --enable-hc-sp | --disable-hc-sp --no-enable-hc-sp | switch |
0.33 0.35 0.36 | --enable-layerwise-nvtx-tracing | --disable-layerwise-nvtx-tracing --no-enable-layerwise-nvtx-tracing | switch |
0.33 0.35 0.36 | --enable-log-deltas | --disable-log-deltas --no-enable-log-deltas | switch |
0.33 0.35 0.36 | --enable-log-outputs | --disable-log-outputs --no-enable-log-outputs | switch |
0.33 0.35 0.36 | --enable-log-requests | --disable-log-requests --no-enable-log-requests | switch |
0.33 0.35 0.36 | --enable-logging-iteration-details | --disable-logging-iteration-details --no-enable-logging-iteration-details | switch |
0.33 0.35 0.36 | --enable-lora | --disable-lora --no-enable-lora | switch |
0.35 0.36 | --enable-lora-embedding-modules | --disable-lora-embedding-modules --no-enable-lora-embedding-modules | switch |
0.33 0.35 0.36 | --enable-mamba-cache-stochastic-rounding | --disable-mamba-cache-stochastic-rounding --no-enable-mamba-cache-stochastic-rounding | switch |
0.33 0.35 0.36 | --enable-mamba-shared-prefix-checkpoint | --disable-mamba-shared-prefix-checkpoint --no-enable-mamba-shared-prefix-checkpoint | switch |
0.33 0.35 0.36 | --enable-mfu-metrics | --disable-mfu-metrics --no-enable-mfu-metrics | switch |
0.33 0.35 0.36 | --enable-mixed-moe-lora-format | --disable-mixed-moe-lora-format --no-enable-mixed-moe-lora-format | switch |
0.33 0.35 0.36 | --enable-mm-embeds | --disable-mm-embeds --no-enable-mm-embeds | switch |
0.33 0.35 0.36 | --enable-moe-shared-loras | --disable-moe-shared-loras --no-enable-moe-shared-loras | switch |
0.33 0.35 0.36 | --enable-nccl-comm-suspend | --disable-nccl-comm-suspend --no-enable-nccl-comm-suspend | switch |
0.33 0.35 0.36 | --enable-offline-docs | --disable-offline-docs --no-enable-offline-docs | switch |
0.33 0.35 0.36 | --enable-per-request-metrics | --disable-per-request-metrics --no-enable-per-request-metrics | switch |
0.36 | --enable-prefill-hold | --disable-prefill-hold --no-enable-prefill-hold | switch |
0.33 0.35 0.36 | --enable-prefix-caching | --disable-prefix-caching --no-enable-prefix-caching | switch |
0.33 0.35 0.36 | --enable-prompt-embeds | --disable-prompt-embeds --no-enable-prompt-embeds | switch |
0.36 | --enable-prompt-token-ids | --disable-prompt-token-ids --no-enable-prompt-token-ids | switch |
0.33 0.35 0.36 | --enable-prompt-tokens-details | --disable-prompt-tokens-details --no-enable-prompt-tokens-details | switch |
0.33 0.35 0.36 | --enable-request-id-headers | --disable-request-id-headers --no-enable-request-id-headers | switch |
0.33 0.35 0.36 | --enable-return-routed-experts | --disable-return-routed-experts --no-enable-return-routed-experts | switch |
0.33 0.35 0.36 | --enable-scale-out | --disable-scale-out --no-enable-scale-out | switch |
0.33 0.35 0.36 | --enable-server-load-tracking | --disable-server-load-tracking --no-enable-server-load-tracking | switch |
0.33 0.35 0.36 | --enable-shm-tensor-arena | --disable-shm-tensor-arena --no-enable-shm-tensor-arena | switch |
0.33 0.35 0.36 | --enable-sleep-mode | --disable-sleep-mode --no-enable-sleep-mode | switch |
0.33 0.35 0.36 | --enable-ssl-refresh | --disable-ssl-refresh --no-enable-ssl-refresh | switch |
0.33 0.35 0.36 | --enable-tokenizer-info-endpoint | --disable-tokenizer-info-endpoint --no-enable-tokenizer-info-endpoint | switch |
0.33 0.35 0.36 | --enable-tower-connector-lora | --disable-tower-connector-lora --no-enable-tower-connector-lora | switch |
0.33 0.35 0.36 | --enable-trace-replay | --disable-trace-replay --no-enable-trace-replay | switch |
0.35 0.36 | --encoder-cache-size |  | int~ |
0.36 | --endpoint-plugin-stop-timeout |  | int |
0.33 0.35 0.36 | --enforce-eager | --no-enforce-eager | switch |
0.35 0.36 | --engram-config |  | config~ | cpu_offload disk_offload dp_shared_memory embedding_across_dp peer_group_fetch peer_group_rdma_inflight peer_group_size peer_group_store peer_group_thp_dir peer_group_transport use_thp
0.33 | --engram-config |  | config~ | cpu_offload dp_shared_memory embedding_across_dp use_thp
0.36 | --eplb-config |  | config | communicator draft_num_redundant_experts enable_migration_batching initial_placement log_balancedness log_balancedness_interval num_redundant_experts policy rebalance step_interval use_async window_size
0.35 | --eplb-config |  | config | communicator draft_num_redundant_experts enable_migration_batching log_balancedness log_balancedness_interval num_redundant_experts policy step_interval use_async window_size
0.33 | --eplb-config |  | config | communicator enable_migration_batching log_balancedness log_balancedness_interval num_redundant_experts policy step_interval use_async window_size
0.33 0.35 0.36 | --exclude-tools-when-tool-choice-none | --no-exclude-tools-when-tool-choice-none | switch |
0.33 0.35 0.36 | --expert-placement-strategy |  | text | linear round_robin
0.33 0.35 0.36 | --fail-on-environ-validation | --no-fail-on-environ-validation | switch |
0.33 | --fault-tolerance-config |  | config | engine_recovery_timeout_sec
0.35 0.36 | --fault-tolerance-config |  | config | engine_recovery_timeout_sec request_failure_policy
0.33 0.35 0.36 | --fingerprint-mode |  | text | custom full hash none
0.33 0.35 0.36 | --fingerprint-value |  | text~ |
0.33 0.35 0.36 | --fully-sharded-loras | --no-fully-sharded-loras | switch |
0.35 0.36 | --gdn-prefill-backend |  | text | aiter_flydsl cutedsl flashinfer hip sycl triton
0.33 | --gdn-prefill-backend |  | text | aiter_flydsl cutedsl flashinfer sycl triton
0.33 0.35 0.36 | --generation-config |  | text |
0.33 | --gpu-memory-utilization --device-memory-utilization |  | float |
0.35 0.36 | --gpu-memory-utilization --device-memory-utilization |  | float~ |
0.33 0.35 0.36 | --grpc |  | switch |
0.33 0.35 0.36 | --grpc-port |  | int~ |
0.33 0.35 0.36 | --h11-max-header-count |  | int |
0.33 0.35 0.36 | --h11-max-incomplete-event-size |  | int |
0.33 0.35 0.36 | --headless |  | switch |
0.35 0.36 | --headless-client-handshake-address |  | text |
0.33 0.35 0.36 | --help -h |  | switch |
0.33 0.35 0.36 | --hf-config-path |  | text~ |
0.33 0.35 0.36 | --hf-overrides |  | json-or-text |
0.33 0.35 0.36 | --hf-token |  | text? |
0.33 0.35 0.36 | --host |  | text~ |
0.33 0.35 0.36 | --ignore-patterns |  | text+ |
0.33 0.35 0.36 | --interleave-mm-strings | --no-interleave-mm-strings | switch |
0.33 0.35 0.36 | --io-processor-plugin |  | text~ |
0.33 | --ir-op-priority |  | config | fused_add_rms_norm gelu_and_mul_sparse rms_norm
0.35 0.36 | --ir-op-priority |  | config | fused_add_rms_norm gelu_and_mul_sparse rms_norm rotary_embedding rotary_embedding_query_only
0.33 0.35 0.36 | --jit-monitor-mode |  | text | error warn
0.33 0.35 0.36 | --jit-monitor-verbose | --no-jit-monitor-verbose | switch |
0.33 0.35 0.36 | --kda-decode-backend |  | text | auto flashinfer native triton
0.33 0.35 0.36 | --kda-prefill-backend |  | text | auto flashinfer flashkda fused triton
0.36 | --kernel-config |  | config | amd_kernels b12x_moe_uncompressed_scales deepep_v2_do_cpu_sync deepep_v2_do_expand enable_cutedsl_warmup enable_flashinfer_autotune enable_flashinfer_mm_encoder_autotune enable_jit_warmup enable_rocm_aiter_gemm_warmup enable_rocm_segmented_attn_autotune flashinfer_sparse_mla_kernel ir_op_priority linear_backend linear_backend_per_quant moe_backend monokernel rdna_hybrid_w4a16_prefill_dequant sparse_indexer_topk_backend step5_attention_backend
0.35 | --kernel-config |  | config | b12x_moe_uncompressed_scales enable_cutedsl_warmup enable_flashinfer_autotune enable_flashinfer_mm_encoder_autotune enable_jit_warmup enable_rocm_aiter_gemm_warmup enable_rocm_segmented_attn_autotune flashinfer_sparse_mla_kernel ir_op_priority linear_backend linear_backend_per_quant moe_backend monokernel rdna_hybrid_w4a16_prefill_dequant sparse_indexer_topk_backend step5_attention_backend
0.33 | --kernel-config |  | config | enable_cutedsl_warmup enable_flashinfer_autotune enable_jit_warmup enable_rocm_segmented_attn_autotune ir_op_priority linear_backend linear_backend_per_quant moe_backend monokernel sparse_indexer_topk_backend
0.36 | --kv-cache-dtype |  | text | auto bfloat16 float16 fp8 fp8_ds_mla fp8_e4m3 fp8_e5m2 fp8_inc fp8_per_token_head int4_per_token_head int8_per_token_head mxfp4_mla nvfp4 nvfp4_4over6 nvfp4_4over6_swa_fp8 nvfp4_ds_mla nvfp4_swa_fp8 octave_k3v3 octave_k3v3_compact octave_k3v4 turboquant_3bit_nc turboquant_4bit_nc turboquant_k3v4_nc turboquant_k8v4 ultraquant_4bit
0.35 | --kv-cache-dtype |  | text | auto bfloat16 float16 fp8 fp8_ds_mla fp8_e4m3 fp8_e5m2 fp8_inc fp8_per_token_head int4_per_token_head int8_per_token_head mxfp4_mla nvfp4 nvfp4_4over6 nvfp4_ds_mla octave_k3v3 octave_k3v3_compact octave_k3v4 turboquant_3bit_nc turboquant_4bit_nc turboquant_k3v4_nc turboquant_k8v4 ultraquant_4bit
0.33 | --kv-cache-dtype |  | text | auto bfloat16 float16 fp8 fp8_ds_mla fp8_e4m3 fp8_e5m2 fp8_inc fp8_per_token_head int4_per_token_head int8_per_token_head nvfp4 nvfp4_4over6 nvfp4_ds_mla octave_k3v3 octave_k3v3_compact octave_k3v4 turboquant_3bit_nc turboquant_4bit_nc turboquant_k3v4_nc turboquant_k8v4 ultraquant_4bit
0.33 0.35 0.36 | --kv-cache-dtype-skip-layers |  | text+ |
0.33 0.35 0.36 | --kv-cache-memory-bytes |  | size~ |
0.33 0.35 0.36 | --kv-cache-metrics | --no-kv-cache-metrics | switch |
0.33 0.35 0.36 | --kv-cache-metrics-sample |  | float |
0.36 | --kv-events-config |  | config~ | _frontend_endpoint buffer_steps enable_kv_cache_events endpoint hwm max_queue_size publisher replay_endpoint topic
0.33 0.35 | --kv-events-config |  | config~ | buffer_steps enable_kv_cache_events endpoint hwm max_queue_size publisher replay_endpoint topic
0.33 0.35 0.36 | --kv-offloading-backend |  | text | lmcache native
0.33 0.35 0.36 | --kv-offloading-size |  | float~ |
0.33 0.35 0.36 | --kv-sharing-fast-prefill | --no-kv-sharing-fast-prefill | switch |
0.36 | --kv-transfer-config |  | config~ | enable_kv_checksum enable_permute_local_kv engine_id kv_buffer_device kv_connector kv_connector_extra_config kv_connector_module_path kv_load_failure_policy kv_port kv_role
0.33 0.35 | --kv-transfer-config |  | config~ | enable_permute_local_kv engine_id kv_buffer_device kv_connector kv_connector_extra_config kv_connector_module_path kv_load_failure_policy kv_port kv_role
0.33 0.35 0.36 | --language-model-only | --no-language-model-only | switch |
0.33 0.35 0.36 | --limit-mm-per-prompt |  | json |
0.33 0.35 | --linear-backend |  | name | aiter auto b12x conch cutlass deep_gemm emulation exllama fbgemm flashinfer_b12x flashinfer_cudnn flashinfer_cutedsl flashinfer_cutlass flashinfer_trtllm humming machete marlin torch triton xpu xpu_woq
0.36 | --linear-backend |  | name | aiter auto b12x conch cutlass deep_gemm emulation fbgemm flashinfer_b12x flashinfer_cudnn flashinfer_cutedsl flashinfer_cutlass flashinfer_trtllm humming machete marlin torch triton xpu xpu_woq
0.33 0.35 0.36 | --load-format |  | text |
0.33 | --log-config-file |  | text |
0.33 0.35 0.36 | --log-error-stack | --no-log-error-stack | switch |
0.33 0.35 0.36 | --log-level |  | text | CRITICAL DEBUG ERROR INFO NOTSET WARNING
0.33 0.35 0.36 | --logging-config |  | config | configure_logging formatter log_level pylogging_config_file
0.33 0.35 0.36 | --logits-processors |  | text+~ |
0.33 0.35 0.36 | --logprobs-mode |  | text | processed_logits processed_logprobs raw_logits raw_logprobs
0.33 0.35 0.36 | --long-prefill-token-threshold |  | int |
0.33 0.35 0.36 | --long-prefill-token-threshold-adaptive | --no-long-prefill-token-threshold-adaptive | switch |
0.33 0.35 0.36 | --lora-dtype |  | text | auto bfloat16 float16
0.33 0.35 0.36 | --lora-modules |  | text+~ |
0.35 0.36 | --lora-split-k-reduction |  | text | atomic kernel
0.33 0.35 0.36 | --lora-target-modules |  | text+~ |
0.33 0.35 0.36 | --mamba-backend |  | text |
0.33 0.35 0.36 | --mamba-block-size |  | int~ |
0.33 0.35 0.36 | --mamba-cache-dtype |  | text | auto bfloat16 float16 float32
0.33 | --mamba-cache-mode |  | text | align none
0.33 0.35 0.36 | --mamba-cache-philox-rounds |  | int |
0.35 0.36 | --mamba-prefill-backend |  | text |
0.33 0.35 | --mamba-ssm-cache-dtype |  | text | auto bfloat16 float16 float32
0.36 | --mamba-ssm-cache-dtype |  | text | auto bfloat16 float16 float32 fp8 int8
0.33 0.35 0.36 | --mamba-ssu-algorithm |  | text~ | auto horizontal simple vertical
0.35 0.36 | --masked-token-ids |  | int+~ |
0.33 0.35 0.36 | --master-addr |  | text |
0.33 0.35 0.36 | --master-port |  | int |
0.35 0.36 | --max-async-kv-loads-per-step |  | int~ |
0.33 0.35 0.36 | --max-cpu-loras |  | int~ |
0.33 0.35 0.36 | --max-cudagraph-capture-size |  | int |
0.35 0.36 | --max-expert-lora-rank |  | int~ |
0.33 0.35 0.36 | --max-log-len |  | int~ |
0.33 0.35 0.36 | --max-logprobs |  | int |
0.33 0.35 0.36 | --max-lora-cls-labels |  | int~ |
0.33 0.35 0.36 | --max-lora-rank |  | int | 1 128 16 256 32 320 512 64 8
0.33 0.35 0.36 | --max-loras |  | int |
0.33 0.35 0.36 | --max-model-len |  | length |
0.33 0.35 0.36 | --max-num-active-seqs |  | int~ |
0.33 0.35 0.36 | --max-num-batched-tokens |  | size |
0.35 0.36 | --max-num-inflight-kv-loads |  | int~ |
0.33 0.35 0.36 | --max-num-queued-reqs |  | int~ |
0.33 0.35 0.36 | --max-num-queued-tokens |  | size~ |
0.33 0.35 0.36 | --max-num-scheduled-tokens |  | size~ |
0.33 0.35 0.36 | --max-num-seqs |  | int |
0.33 0.35 0.36 | --max-parallel-loading-workers |  | int~ |
0.35 0.36 | --max-tokenize-tokens |  | int~ |
0.33 0.35 0.36 | --media-io-kwargs |  | json |
0.33 0.35 0.36 | --middleware |  | text |
0.33 0.35 0.36 | --mm-device-do-normalize | --no-mm-device-do-normalize | switch |
0.33 0.35 0.36 | --mm-encoder-attn-backend |  | text~ |
0.33 0.35 0.36 | --mm-encoder-attn-dtype |  | text~ | fp8
0.33 0.35 0.36 | --mm-encoder-fp8-scale-path |  | text~ |
0.36 | --mm-encoder-fp8-scale-save-every-wrap | --no-mm-encoder-fp8-scale-save-every-wrap | switch |
0.33 0.35 0.36 | --mm-encoder-fp8-scale-save-margin |  | float |
0.33 0.35 0.36 | --mm-encoder-fp8-scale-save-path |  | text~ |
0.33 0.35 0.36 | --mm-encoder-only | --no-mm-encoder-only | switch |
0.33 0.35 0.36 | --mm-encoder-tp-mode |  | text | data weights
0.33 0.35 0.36 | --mm-hasher-algorithm |  | text | blake3 sha256 sha512
0.33 0.35 0.36 | --mm-ipc-gpu-memory-gb |  | float |
0.33 0.35 0.36 | --mm-processor-cache-gb |  | float |
0.33 0.35 0.36 | --mm-processor-cache-type |  | text | lru shm
0.33 0.35 0.36 | --mm-processor-device |  | text |
0.33 0.35 0.36 | --mm-processor-kwargs |  | json~ |
0.35 0.36 | --mm-shm-cache-buffer-name |  | text |
0.33 0.35 0.36 | --mm-shm-cache-max-object-size-mb |  | int |
0.33 0.35 0.36 | --mm-tensor-ipc |  | text | direct_rpc torch_shm
0.36 | --mm-tensor-refs-config |  | config~ | azure_allowed_uri_prefix max_concurrent_reads max_object_bytes max_request_bytes max_reserved_bytes s3_allowed_uri_prefix
0.35 | --mm-tensor-refs-config |  | config~ | max_concurrent_reads max_object_bytes max_request_bytes max_reserved_bytes s3_allowed_uri_prefix
0.33 0.35 0.36 | --model |  | text |
0.33 0.35 0.36 | --model-class-overrides |  | json |
0.33 0.35 0.36 | --model-impl |  | text |
0.33 0.35 0.36 | --model-loader-extra-config |  | json-or-text |
0.36 | --model-share-config |  | config~ | export fallback peers port ranks_per_node token token_file
0.35 0.36 | --moe-backend |  | name |
0.33 | --moe-backend |  | name | aiter aiter_mega_moe aiter_triton_mxfp4_bf16 aiter_triton_mxfp4_mxfp4 auto b12x batched_triton cutlass deep_gemm deep_gemm_mega_moe emulation flashinfer_b12x flashinfer_cutedsl flashinfer_cutlass flashinfer_moe_ep_cutedsl flashinfer_moe_ep_mega_deep_gemm flashinfer_trtllm flydsl hpc humming marlin rdna3 triton triton_unfused
0.33 0.35 0.36 | --monokernel | --no-monokernel | switch |
0.33 0.35 0.36 | --nnodes -n |  | int |
0.33 0.35 0.36 | --node-rank -r |  | int |
0.33 0.35 0.36 | --num-gpu-blocks-override |  | int~ |
0.33 0.35 0.36 | --numa-bind | --no-numa-bind | switch |
0.33 0.35 0.36 | --numa-bind-cpus |  | text+~ |
0.33 0.35 0.36 | --numa-bind-nodes |  | int+~ |
0.33 0.35 0.36 | --offload-backend |  | text | auto prefetch uva
0.33 0.35 0.36 | --offload-group-size |  | int |
0.33 0.35 0.36 | --offload-num-in-group |  | int |
0.33 0.35 0.36 | --offload-params |  | text+ |
0.33 0.35 0.36 | --offload-prefetch-step |  | int |
0.33 0.35 0.36 | --optimization-level |  | text | 0 1 2 3
0.33 0.35 0.36 | --otlp-traces-endpoint |  | text~ |
0.33 0.35 0.36 | --override-generation-config |  | json |
0.33 0.35 0.36 | --per-request-spec-decode-metrics |  | text | detailed none summary
0.33 0.35 0.36 | --performance-mode |  | text | balanced interactivity throughput
0.33 0.35 0.36 | --pipeline-parallel-size -pp |  | int |
0.33 0.35 0.36 | --pooler-config |  | config~ | dimensions enable_chunked_processing enable_flash_late_interaction logit_mean logit_sigma max_embed_len pooling_type returned_token_ids seq_pooling_type step_tag_id task tok_pooling_type use_activation
0.33 0.35 0.36 | --port |  | int |
0.35 0.36 | --pp-microbatch-min-tokens |  | int |
0.33 0.35 0.36 | --prefill-context-parallel-size -pcp |  | int |
0.36 | --prefill-hold-max-wait |  | float |
0.36 | --prefill-hold-ttft-weight |  | float |
0.33 0.35 0.36 | --prefill-schedule-interval |  | int |
0.33 0.35 0.36 | --prefix-cache-retention-interval |  | int~ |
0.33 0.35 0.36 | --prefix-caching-hash-algo |  | text | sha256 sha256_cbor xxhash xxhash_cbor
0.33 0.35 0.36 | --prefix-match-unit |  | int~ |
0.33 0.35 0.36 | --profiler-config |  | config | active_iterations capture_torch_profiler delay_iterations detailed_trace_annotation ignore_frontend max_iterations profiler proton_backend proton_context proton_data proton_graph_attribution proton_hook proton_mode proton_output_format proton_profiler_dir torch_profiler_activities torch_profiler_dir torch_profiler_dump_cuda_time_total torch_profiler_record_shapes torch_profiler_use_gzip torch_profiler_with_flops torch_profiler_with_memory torch_profiler_with_stack wait_iterations warmup_iterations
0.33 0.35 0.36 | --pt-load-map-location |  | json-or-text |
0.33 | --quantization -q |  | text~ | auto_awq auto_gptq awq awq_marlin compressed-tensors deepseek_v4_fp8 experts_int8 fbgemm_fp8 fp8 fp8_per_block fp8_per_channel fp8_per_tensor fp_quant gpt_oss_mxfp4 gptq gptq_marlin humming inc int8_per_channel_weight_only modelopt modelopt_fp4 modelopt_mixed modelopt_mxfp8 moe_wna16 mxfp4 mxfp8 nvfp4_per_token online quark torchao
0.35 0.36 | --quantization -q |  | text~ | auto_awq auto_gptq awq awq_marlin compressed-tensors deepseek_v4_fp8 experts_int8 fbgemm_fp8 fp8 fp8_per_block fp8_per_channel fp8_per_tensor gpt_oss_mxfp4 gptq gptq_marlin humming inc inkling2 int8_per_channel_weight_only lut_b_moe modelopt modelopt_fp4 modelopt_int8 modelopt_mixed modelopt_mxfp8 moe_wna16 mxfp4 mxfp4_hadamard32 mxfp8 nvfp4_per_token nvfp4_weight_only online quark torchao w4afp8
0.33 0.35 0.36 | --quantization-config |  | config~ | ignore linear moe targets
0.33 0.35 0.36 | --ray-workers-use-nsight | --no-ray-workers-use-nsight | switch |
0.33 0.35 0.36 | --reasoning-config |  | config~ | _enabled _natural_reasoning_end_token_ids _reasoning_end_token_ids _reasoning_start_token_ids reasoning_end_str reasoning_parser reasoning_start_str
0.33 0.35 0.36 | --reasoning-effort-map |  | json |
0.36 | --reasoning-parser |  | text | beam cohere_command3 cohere_command4 deepseek_r1 deepseek_v3 deepseek_v4 deepseek_v41 ergo ernie45 gemma4 glm45 glm47 granite granite_thinking_parser hf holo2 hunyuan_a13b hy_v3 hy_v4 inkling k2_horizon kimi_k2 kimi_k3 ling3 mimo minicpmv minimax_m2 minimax_m2_append_think minimax_m3 mistral muse muse_glimmer musespark nemotron_v3 none olmo3 openai_gptoss plamo3 poolside_v1 qwen3 qwen4 ripple seed_oss step3 step3p5 step5 zaya
0.35 | --reasoning-parser |  | text | beam cohere_command3 cohere_command4 deepseek_r1 deepseek_v3 deepseek_v4 deepseek_v41 ernie45 gemma4 glm45 glm47 granite granite_thinking_parser hf holo2 hunyuan_a13b hy_v3 hy_v4 inkling k2_horizon kimi_k2 kimi_k3 ling3 mimo minicpmv minimax_m2 minimax_m2_append_think minimax_m3 mistral muse muse_glimmer musespark nemotron_v3 none olmo3 openai_gptoss plamo3 poolside_v1 qwen3 ripple seed_oss step3 step3p5 step5 zaya
0.33 | --reasoning-parser |  | text | beam cohere_command3 cohere_command4 deepseek_r1 deepseek_v3 deepseek_v4 deepseek_v41 ernie45 gemma4 glm45 glm47 granite granite_thinking_parser hf holo2 hunyuan_a13b hy_v3 hy_v4 inkling k2_horizon kimi_k2 kimi_k3 ling3 mimo minicpmv minimax_m2 minimax_m2_append_think minimax_m3 mistral muse muse_glimmer musespark1x nemotron_v3 none olmo3 openai_gptoss plamo3 poolside_v1 qwen3 seed_oss step3 step3p5 step5
0.33 0.35 0.36 | --reasoning-parser-plugin |  | text |
0.36 | --release-weight-page-cache | --no-release-weight-page-cache | switch |
0.33 | --renderer-num-workers |  | int |
0.35 0.36 | --renderer-num-workers |  | int~ |
0.33 0.35 0.36 | --replayssm-buffer-len |  | int |
0.33 0.35 0.36 | --response-role |  | text |
0.33 0.35 0.36 | --return-sampling-mask | --no-return-sampling-mask | switch |
0.33 0.35 0.36 | --return-tokens-as-token-ids | --no-return-tokens-as-token-ids | switch |
0.33 0.35 0.36 | --revision |  | text~ |
0.33 0.35 0.36 | --root-path |  | text~ |
0.33 0.35 0.36 | --runner |  | text | auto draft generate pooling
0.33 0.35 0.36 | --safetensors-load-strategy |  | text~ | eager lazy prefetch torchao
0.33 0.35 0.36 | --safetensors-prefetch-block-size |  | size |
0.33 0.35 0.36 | --safetensors-prefetch-num-threads |  | int |
0.33 0.35 0.36 | --scheduler-cls |  | text~ |
0.33 0.35 0.36 | --scheduler-reserve-full-isl | --no-scheduler-reserve-full-isl | switch |
0.33 0.35 0.36 | --scheduling-policy |  | text | fcfs priority
0.33 0.35 0.36 | --seed |  | int |
0.33 0.35 0.36 | --served-model-name |  | text+~ |
0.33 0.35 0.36 | --show-hidden-metrics-for-version |  | text~ |
0.35 0.36 | --shuffle-safetensors-files | --no-shuffle-safetensors-files | switch |
0.33 0.35 0.36 | --shutdown-timeout |  | int |
0.33 0.35 0.36 | --skip-mm-profiling | --no-skip-mm-profiling | switch |
0.33 0.35 0.36 | --skip-tokenizer-init | --no-skip-tokenizer-init | switch |
0.33 0.35 0.36 | --sleep-mode-backend |  | text |
0.33 0.35 0.36 | --sleep-mode-offload-cudagraph | --no-sleep-mode-offload-cudagraph | switch |
0.33 0.35 0.36 | --sleep-preserve-parameter-names |  | text+ |
0.35 0.36 | --sparse-indexer-topk-backend |  | name | aiter auto cooperative deep_select flashinfer flashinfer_gvr2 per_row persistent torch
0.33 | --sparse-indexer-topk-backend |  | name | aiter auto cooperative deep_select flashinfer per_row persistent torch
0.33 | --spec-method |  | text~ | bailing_hybrid_mtp bailing_hybrid_v3_mtp custom_class deepseek_mtp dflash dots3_note_mtp draft_model dspark eagle eagle3 ernie_mtp exaone4_5_mtp exaone_moe_mtp extract_hidden_states gemma4_mtp glm4_moe_lite_mtp glm4_moe_mtp glm5_next_mtp glm_ocr_mtp hy_v3_mtp hy_v4_mtp inkling_mtp kimi_k3_mtp longcat_flash_mtp mimo_mtp mimo_v2_mtp minimax_m3_mtp mtp nemotron_h_mtp ngram ngram_gpu pangu_ultra_moe_mtp qwen3_5_mtp qwen3_next_mtp qwen4_exp_mtp step3p5_mtp step5_mtp suffix
0.36 | --spec-method |  | text~ | bailing_hybrid_mtp bailing_hybrid_v3_mtp deepseek_mtp dflash dfly dots3_note_mtp double_forward draft_model dspark eagle eagle3 ernie_mtp exaone4_5_mtp exaone_moe_mtp extract_hidden_states gemma4_mtp glm4_moe_lite_mtp glm4_moe_mtp glm5_next_mtp glm_ocr_mtp hy_v3_mtp hy_v4_mtp inkling_mtp kimi_k3_mtp longcat_flash_mtp mimo_mtp mimo_v2_mtp minimax_m3_mtp mtp nemotron3_5_transcribe_mtp nemotron_h_mtp nemotron_shortcut_mtp ngram ngram_gpu pangu_ultra_moe_mtp qwen3_5_mtp qwen3_next_mtp qwen4_exp_mtp single_forward step3p5_mtp step5_mtp suffix
0.35 | --spec-method |  | text~ | bailing_hybrid_mtp bailing_hybrid_v3_mtp deepseek_mtp dflash dfly dots3_note_mtp draft_model dspark eagle eagle3 ernie_mtp exaone4_5_mtp exaone_moe_mtp extract_hidden_states gemma4_mtp glm4_moe_lite_mtp glm4_moe_mtp glm5_next_mtp glm_ocr_mtp hy_v3_mtp hy_v4_mtp inkling_mtp kimi_k3_mtp longcat_flash_mtp mimo_mtp mimo_v2_mtp minimax_m3_mtp mtp nemotron3_5_transcribe_mtp nemotron_h_mtp nemotron_shortcut_mtp ngram ngram_gpu pangu_ultra_moe_mtp qwen3_5_mtp qwen3_next_mtp qwen4_exp_mtp step3p5_mtp step5_mtp suffix
0.33 0.35 0.36 | --spec-model |  | text~ |
0.33 0.35 0.36 | --spec-tokens |  | int |
0.33 0.35 0.36 | --specialize-active-lora | --no-specialize-active-lora | switch |
0.36 | --speculative-config -sc |  | json~ | attention_backend code_revision custom_method draft_decode_context_parallel_size draft_enable_eplb draft_lm_head_quantization draft_load_config draft_model_config draft_parallel_config draft_sample_method draft_temperature_scale draft_tensor_parallel_size dspark_draft_topk enable_adaptive_verification enforce_eager fly_entropy_threshold fly_entropy_top_k fly_window_size index_share_for_mtp_iteration kv_cache_dtype max_model_len method model moe_backend num_speculative_tokens num_speculative_tokens_per_batch_size parallel_drafting prefill_context_kv_only prefill_skip_draft_verification prompt_lookup_max prompt_lookup_min quantization rejection_sample_method resolved_draft_num_redundant_experts revision speculator_options subfolder suffix_decoding_corpus_tokens suffix_decoding_max_cached_requests suffix_decoding_max_spec_factor suffix_decoding_max_tree_depth suffix_decoding_min_token_prob synthetic_acceptance_length synthetic_acceptance_rates target_model_config target_parallel_config tensor_parallel_size use_local_argmax_reduction xpress_topc
0.35 | --speculative-config -sc |  | json~ | attention_backend code_revision custom_method draft_decode_context_parallel_size draft_enable_eplb draft_lm_head_quantization draft_load_config draft_model_config draft_parallel_config draft_sample_method draft_tensor_parallel_size dspark_draft_topk enable_adaptive_verification enforce_eager fly_entropy_threshold fly_entropy_top_k fly_window_size index_share_for_mtp_iteration kv_cache_dtype max_model_len method model moe_backend num_speculative_tokens num_speculative_tokens_per_batch_size parallel_drafting prefill_context_kv_only prompt_lookup_max prompt_lookup_min quantization rejection_sample_method resolved_draft_num_redundant_experts revision speculator_options subfolder suffix_decoding_corpus_tokens suffix_decoding_max_cached_requests suffix_decoding_max_spec_factor suffix_decoding_max_tree_depth suffix_decoding_min_token_prob synthetic_acceptance_length synthetic_acceptance_rates target_model_config target_parallel_config tensor_parallel_size use_local_argmax_reduction xpress_topc
0.33 | --speculative-config -sc |  | json~ | attention_backend code_revision disable_eagle_block_drop disable_lookahead_block_hashes disable_padded_drafter_batch draft_lm_head_quantization draft_load_config draft_model_config draft_parallel_config draft_sample_method draft_tensor_parallel_size dspark_draft_topk enable_adaptive_verification enforce_eager fly_entropy_threshold fly_entropy_top_k fly_window_size index_share_for_mtp_iteration kv_cache_dtype max_model_len method model moe_backend num_speculative_tokens num_speculative_tokens_per_batch_size parallel_drafting prompt_lookup_max prompt_lookup_min quantization rejection_sample_method revision suffix_decoding_max_cached_requests suffix_decoding_max_spec_factor suffix_decoding_max_tree_depth suffix_decoding_min_token_prob synthetic_acceptance_length synthetic_acceptance_rates target_model_config target_parallel_config tensor_parallel_size use_heterogeneous_vocab use_local_argmax_reduction xpress_topc
0.33 0.35 0.36 | --sse-keep-alive-interval |  | int |
0.33 0.35 0.36 | --ssl-ca-certs |  | text~ |
0.33 0.35 0.36 | --ssl-cert-reqs |  | int |
0.33 0.35 0.36 | --ssl-certfile |  | text~ |
0.33 0.35 0.36 | --ssl-ciphers |  | text~ |
0.33 0.35 0.36 | --ssl-keyfile |  | text~ |
0.33 0.35 0.36 | --stream-interval |  | int |
0.33 0.35 0.36 | --structured-outputs-config |  | config | backend disable_additional_properties disable_any_whitespace enable_in_reasoning reasoning_parser reasoning_parser_plugin
0.33 0.35 0.36 | --swa-bounded-replay | --no-swa-bounded-replay | switch |
0.33 0.35 0.36 | --tensor-parallel-size -tp |  | int |
0.33 0.35 0.36 | --tokenizer |  | text |
0.33 0.35 0.36 | --tokenizer-mode |  | text |
0.33 0.35 0.36 | --tokenizer-revision |  | text~ |
0.33 0.35 0.36 | --tokens-only | --no-tokens-only | switch |
0.36 | --tool-call-parser |  | text~ | apertus beam cohere_command3 cohere_command4 deepseek_v3 deepseek_v31 deepseek_v32 deepseek_v4 deepseek_v41 dots ergo ernie45 functiongemma gemma4 gigachat3 glm45 glm47 granite granite-20b-fc granite4 granite_toolcall_parser hermes hf hunyuan_a13b hy_v3 hy_v4 inkling internlm k2_horizon kimi_k2 kimi_k3 lfm2 ling3 llama3_json llama4_json llama4_pythonic longcat mimo minicpm5 minimax_m2 minimax_m3 mistral muse muse_glimmer musespark olmo3 openai phi4_mini_json plamo3 poolside_v1 pythonic qwen3_coder qwen3_json qwen3_xml qwen4 ripple seed_oss step3 step3p5 step5 xlam zaya zaya_xml
0.35 | --tool-call-parser |  | text~ | apertus beam cohere_command3 cohere_command4 deepseek_v3 deepseek_v31 deepseek_v32 deepseek_v4 deepseek_v41 dots ernie45 functiongemma gemma4 gigachat3 glm45 glm47 granite granite-20b-fc granite4 granite_toolcall_parser hermes hf hunyuan_a13b hy_v3 hy_v4 inkling internlm k2_horizon kimi_k2 kimi_k3 lfm2 ling3 llama3_json llama4_json llama4_pythonic longcat mimo minicpm5 minimax_m2 minimax_m3 mistral muse muse_glimmer musespark olmo3 openai phi4_mini_json plamo3 poolside_v1 pythonic qwen3_coder qwen3_json qwen3_xml ripple seed_oss step3 step3p5 step5 xlam zaya zaya_xml
0.33 | --tool-call-parser |  | text~ | apertus beam cohere_command3 cohere_command4 deepseek_v3 deepseek_v31 deepseek_v32 deepseek_v4 deepseek_v41 dots ernie45 functiongemma gemma4 gigachat3 glm45 glm47 granite granite-20b-fc granite4 hermes hf hunyuan_a13b hy_v3 hy_v4 inkling internlm jamba k2_horizon kimi_k2 kimi_k3 lfm2 ling3 llama3_json llama4_json llama4_pythonic longcat mimo minicpm5 minimax_m2 minimax_m3 mistral muse muse_glimmer musespark1x olmo3 openai phi4_mini_json plamo3 poolside_v1 pythonic qwen3_coder qwen3_json qwen3_xml seed_oss step3 step3p5 step5 xlam
0.33 0.35 0.36 | --tool-parser-plugin |  | text |
0.33 0.35 0.36 | --tool-server |  | text~ |
0.33 0.35 0.36 | --tool-strict-level |  | text~ | auto function parameter
0.33 0.35 0.36 | --trust-remote-code | --no-trust-remote-code | switch |
0.33 0.35 0.36 | --trust-request-chat-template | --no-trust-request-chat-template | switch |
0.33 0.35 0.36 | --trust-request-mm-kwargs | --no-trust-request-mm-kwargs | switch |
0.33 0.35 0.36 | --ubatch-size |  | int |
0.33 0.35 0.36 | --uds |  | text~ |
0.33 0.35 0.36 | --use-fp64-gumbel | --no-use-fp64-gumbel | switch |
0.33 0.35 0.36 | --use-replayssm | --no-use-replayssm | switch |
0.33 0.35 0.36 | --use-tqdm-on-load | --no-use-tqdm-on-load | switch |
0.33 0.35 0.36 | --uvicorn-log-level |  | text | critical debug error info trace warning
0.33 0.35 0.36 | --video-pruning-method |  | text | evs vidcom2
0.33 0.35 0.36 | --video-pruning-rate |  | float~ |
0.33 0.35 0.36 | --watchdog-config |  | config | check_interval dump_dir timeout
0.33 0.35 0.36 | --watermark |  | float |
0.33 0.35 0.36 | --watermark-config |  | json~ |
0.33 0.35 0.36 | --weight-transfer-config |  | config~ | backend
0.33 0.35 0.36 | --worker-cls |  | text |
0.33 0.35 0.36 | --worker-extension-cls |  | text |
"""
